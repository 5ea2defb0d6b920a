# SPDX-License-Identifier: GPL-2.0
"""The lab's emulated adapter itself. These tests need --driver roce or --driver infiniband."""

import errno
import os
import re
import time
from pathlib import Path

from rdlab import Guest, Lab
from rdlab.adapter import get_load_script

from . import faults, traffic
from .marks import for_each, only_with
from .networks import wait_for_port_state

PROFILES = "/sys/module/emu_rdma/parameters"

# Values of the kernel's verbs.
WRITE, READ = "opcode=0", "opcode=4"
LOCAL_WRITE, REMOTE_WRITE, REMOTE_READ = 1, 2, 4
RESET, INIT, RTR = 0, 1, 2
SUCCESS, LOC_LEN_ERR, LOC_PROT_ERR, WR_FLUSH_ERR, REM_INV_REQ_ERR = 0, 1, 4, 5, 9
REM_ACCESS_ERR, RETRY_EXC_ERR, RNR_RETRY_EXC_ERR = 10, 12, 13
CQ_ERR, QP_FATAL, QP_REQ_ERR, QP_ACCESS_ERR, COMM_EST = (1 << event for event in range(5))

# The parameters of adapter/checker/main.c, and the expected values in its result.
Cases = dict[str, dict[str, int]]
COPIED = {"error": 0, "send": SUCCESS, "copied": 1, "events": 0}
LOCAL_DENIAL = {"send": LOC_PROT_ERR, "copied": 0}
REMOTE_DENIAL = {"send": REM_ACCESS_ERR, "copied": 0, "events": QP_ACCESS_ERR}
UNANSWERED = {"send": RETRY_EXC_ERR, "copied": 0}
VERBS_CASES: dict[str, Cases] = {
    "valid": {
        "": COPIED | {"receive": SUCCESS},
        "is_inline=1 lkey_offset=1": COPIED,
        WRITE: COPIED,
        READ: COPIED,
    },
    "keys": {
        "lkey_offset=1": LOCAL_DENIAL,
        "foreign_lkey=1": LOCAL_DENIAL,
        f"{WRITE} rkey_offset=1": REMOTE_DENIAL,
        f"{WRITE} foreign_rkey=1": REMOTE_DENIAL,
        f"{WRITE} invalidate=1": REMOTE_DENIAL,
        f"{WRITE} address_offset=1": REMOTE_DENIAL,
        f"{WRITE} register_count=2": {"error": errno.EIO},
    },
    "access": {
        f"{WRITE} mr_access={LOCAL_WRITE | REMOTE_READ}": REMOTE_DENIAL,
        f"{READ} mr_access={LOCAL_WRITE | REMOTE_WRITE}": REMOTE_DENIAL,
        f"{WRITE} mr_access={REMOTE_WRITE}": {"error": errno.EIO},
        f"{WRITE} qp_access={REMOTE_READ}": REMOTE_DENIAL,
        f"{READ} read_depth=0": {"send": REM_INV_REQ_ERR, "copied": 0, "events": QP_REQ_ERR},
    },
    "states": {
        f"requester_state={RTR}": {"error": errno.EINVAL, "copied": 0},
        f"responder_state={RESET}": {"error": errno.EINVAL},
        f"responder_state={INIT}": UNANSWERED,
        f"responder_state={RTR}": COPIED | {"events": COMM_EST},
    },
    "queues": {
        "receive_count=0": {"send": RNR_RETRY_EXC_ERR, "copied": 0},
        "receive_length=127": {"send": REM_INV_REQ_ERR, "receive": LOC_LEN_ERR, "copied": 0},
        "receive_count=5": {"error": errno.ENOMEM},
        "send_count=5": {"error": errno.ENOMEM},
        "send_count=3 cq_size=3": COPIED,
        "send_count=4 cq_size=3": {"events": CQ_ERR | QP_FATAL},
    },
}


def check_verbs(guest: Guest, cases: Cases) -> None:
    module = guest.config.adapter_directory / "checker/emu_check.ko"
    for parameters, expected in cases.items():
        output = guest.run(f"""insmod {module} {parameters}
            read -r result < /sys/module/emu_check/parameters/result; echo "$result"
            rmmod emu_check""")
        result = {name: int(value) for name, value in re.findall(r"(\w+)=(-?\d+)", output)}
        assert expected.items() <= result.items(), \
            f"{parameters!r} gave {result}, expected {expected}"


def enable_profile(guest: Guest, name: str) -> faults.FaultContext:
    return faults.run_around(guest, f"echo 1 > {PROFILES}/{name}", f"echo 0 > {PROFILES}/{name}")


def measure_round_trip_ms(guest: Guest) -> float:
    output = guest.run("rdgram ping -c 3 -i 0.1 $LAB_PEER")
    return min(map(float, re.findall(r"time=([\d.]+) ms", output)))


def read_cpu_seconds(pid: int) -> float:
    user_ticks, system_ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


@only_with(has_adapter=True)
@for_each(VERBS_CASES)
def test_verbs(lab: Lab, subject: str) -> None:
    check_verbs(lab.guests[0], VERBS_CASES[subject])


@only_with(driver="infiniband")
def test_pkeys(lab: Lab) -> None:
    """Index 1 is a full membership, and index 2 a limited one."""
    check_verbs(lab.guests[0], {
        "requester_pkey_index=1 responder_pkey_index=1": COPIED,
        "requester_pkey_index=1": UNANSWERED,
        "requester_pkey_index=2 responder_pkey_index=2": UNANSWERED,
        "requester_pkey_index=3": {"setup_error": errno.EINVAL},
    })


@only_with(has_adapter=True)
def test_cable(lab: Lab) -> None:
    guest2 = lab.guests[1]
    traffic.expect_transfer(lab)
    with faults.carrier_loss(guest2, 0):
        wait_for_port_state(guest2, "DOWN")
        traffic.expect_outage(lab)
    wait_for_port_state(guest2, "ACTIVE")
    traffic.expect_transfer(lab)


@only_with(has_adapter=True)
def test_delay(lab: Lab) -> None:
    guest1 = lab.guests[0]
    delay_ms = 30 * lab.config.slowdown
    traffic.set_tunables(lab, heartbeat_ms=10 * delay_ms)
    assert measure_round_trip_ms(guest1) < delay_ms
    with faults.apply_netem(guest1, f"delay {delay_ms}ms"):
        assert measure_round_trip_ms(guest1) >= delay_ms


@only_with(has_adapter=True)
def test_loss(lab: Lab) -> None:
    guest1 = lab.guests[0]
    traffic.expect_transfer(lab)
    with faults.packet_loss(guest1, 0):
        traffic.expect_transfer(lab)
    with faults.blackhole(guest1, 0):
        check_verbs(guest1, {"": UNANSWERED})
        traffic.expect_outage(lab)


@only_with(has_adapter=True)
def test_rate_limit(lab: Lab) -> None:
    """A message of 128 bytes takes one second."""
    guest1 = lab.guests[0]
    with faults.apply_netem(guest1, "rate 1024bit"):
        start = time.monotonic()
        check_verbs(guest1, {"": COPIED})
        assert time.monotonic() - start >= 1


@only_with(has_adapter=True)
def test_reset(lab: Lab) -> None:
    assert lab.adapter
    guest1, guest2 = lab.guests
    stream = traffic.Stream(lab, traffic.ENDLESS)
    stream.wait_until_flowing()
    lab.adapter.execute("fail", guest1.number, 0)
    guest1.wait_until("rdma resource show qp | grep -q 'GSI state ERR'")
    for guest in (guest1, guest2):
        guest.reset_device()
        stream.wait_until_flowing()
    stream.stop_and_verify()


@only_with(has_adapter=True)
def test_unload_under_a_stream(lab: Lab) -> None:
    guest1 = lab.guests[0]
    stream = traffic.Stream(lab, traffic.ENDLESS)
    stream.wait_until_flowing()
    guest1.run("rmmod emu_rdma")
    assert not guest1.run("rdma link")
    if lab.config.driver == "infiniband":
        guest1.run(f"ip link set standby0 name eth0\n{guest1.address_script(0)}")
    guest1.run(get_load_script(lab.config))
    guest1.add_device()
    stream.stop_and_verify()


@only_with(has_adapter=True)
def test_idle_adapter_sleeps(lab: Lab) -> None:
    assert lab.adapter
    traffic.expect_transfer(lab)
    before = read_cpu_seconds(lab.adapter.process.pid)
    time.sleep(1)
    assert read_cpu_seconds(lab.adapter.process.pid) - before < 0.1


@only_with(has_adapter=True)
def test_profiles_that_refuse(lab: Lab) -> None:
    guest1 = lab.guests[0]
    with enable_profile(guest1, "no_local_inv"):
        check_verbs(guest1, {f"{WRITE} invalidate=1": {"error": errno.EINVAL}})
    with enable_profile(guest1, "short_inline"):
        check_verbs(guest1, {"is_inline=1 length=96": COPIED,
                             "is_inline=1 length=97": {"error": errno.EINVAL}})
    check_verbs(guest1, {"max_sges=4": COPIED})
    with enable_profile(guest1, "three_sges"):
        check_verbs(guest1, {"max_sges=3": COPIED, "max_sges=4": {"setup_error": errno.EINVAL}})


@only_with(has_adapter=True)
def test_late_read_profile(lab: Lab) -> None:
    guest1 = lab.guests[0]
    parameters = f"{READ} move_to_error=1"
    with faults.apply_netem(guest1, "delay 500ms"):
        check_verbs(guest1, {parameters: {"send": WR_FLUSH_ERR, "copied": 0}})
        with enable_profile(guest1, "late_read"):
            check_verbs(guest1, {parameters: {"send": WR_FLUSH_ERR, "copied": 1}})


@only_with(has_adapter=True)
def test_slow_commands_profile(lab: Lab) -> None:
    """Each write to the file "impairment" is one command."""
    guest1 = lab.guests[0]
    command_count = 2000
    script = f"""exec 3> /sys/class/infiniband/{lab.config.driver}0/impairment
        i=0; while [ $((i += 1)) -le {command_count} ]; do echo 0 0 0 >&3; done"""
    with enable_profile(guest1, "slow_commands"):
        start = time.monotonic()
        guest1.run(script)
        assert time.monotonic() - start >= command_count / 1000
