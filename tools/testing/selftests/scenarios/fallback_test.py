# SPDX-License-Identifier: GPL-2.0
"""`rdgram run --fallback`, beside programs and hosts that do not use rdgram."""

from rdlab import Lab

from . import faults
from .marks import for_each
from .preload import BURST_COUNT, PYTHON, RUN_WITH_FALLBACK, run_server
from .traffic import PORT, SYSFS, read_counter


def test_server_answers_both_kinds_of_client(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    with run_server(guest2, f"{RUN_WITH_FALLBACK} {PYTHON} echo :: {PORT}"):
        guest1.run(f"{PYTHON} plain $LAB_PEER {PORT}")
        assert "via udp" in guest2.run("rdgram socket")
        guest1.run(f"{RUN_WITH_FALLBACK} {PYTHON} threaded connected $LAB_PEER {PORT}")
    assert read_counter(guest2, "tx_fallback") == BURST_COUNT
    assert read_counter(guest2, "tx_datagrams") == 2 * BURST_COUNT


@for_each(["socket", "module", "device", "route"])
def test_client_reaches_a_server_without(lab: Lab, missing: str) -> None:
    guest1, guest2 = lab.guests
    cases = ["connected", "threaded", "epoll"]
    host = guest2.address4(lab.config.rails if missing == "route" else 0)
    if missing in ("module", "device"):
        guest2.unload_module()
    if missing == "device":
        guest2.remove_device()
    with run_server(guest2, f"{PYTHON} echo :: {PORT}"):
        guest1.run(f"{RUN_WITH_FALLBACK} {PYTHON} {' '.join(cases)} {host} {PORT}")
    assert read_counter(guest1, "tx_fallback") == len(cases) * BURST_COUNT
    assert read_counter(guest1, "tx_failed") == 0
    if missing == "device":
        guest2.add_device()


def test_datagrams_fall_back_after_close(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    sink = guest2.start(f"exec {PYTHON} sink 0.0.0.0 {PORT}")
    sink.wait_for_output("bound", guest2.timeout)
    with faults.apply_netem(guest2, "delay 100ms"):
        guest1.run(f"{RUN_WITH_FALLBACK} {PYTHON} send_and_exit $LAB_PEER {PORT}")
    sink.result(guest2.timeout)


@for_each(["blocked", "blocked_without_a_route", "denied"])
def test_forbidden_destination_does_not_fall_back(lab: Lab, reason: str) -> None:
    guest1, guest2 = lab.guests
    host = guest2.address4(lab.config.rails if reason == "blocked_without_a_route" else 0)
    if reason == "denied":
        guest2.run(f"echo 203.0.113.0/24 > {SYSFS}/allow")
    else:
        guest1.run(f"rdgram peer block {host}")
    guest1.run(f"{RUN_WITH_FALLBACK} {PYTHON} denied {host} {PORT}")
    assert read_counter(guest1, "tx_fallback") == 0
