# SPDX-License-Identifier: GPL-2.0
"""Unmodified RDS and UDP programs, under `rdgram run` or family=21."""

import re

from rdlab import Lab

from .faults import apply_netem
from .inspection import AS_NOBODY, run_expecting_failure
from .marks import for_each
from .preload import (BURST_COUNT, JAVA, PYTHON, RUN_UDP, expect_rx_datagrams, inject_packet_loss,
                      run_server)
from .traffic import PORT, stop


def run_qperf(lab: Lab, prefix: str) -> str:
    guest1, guest2 = lab.guests
    server = guest2.start(f"exec {prefix} qperf")
    guest2.wait_until("ss -Hltn | grep -q :19765")
    client = guest1.start(f"{prefix} qperf $LAB_PEER -t 1 -to {guest1.timeout} rds_lat rds_bw")
    client.wait(guest1.timeout)
    stop(guest2, server)
    return client.output


def expect_qperf_to_work(lab: Lab, prefix: str) -> None:
    """qperf's server announces a TCP port before it listens. A netem delay hides that race."""
    guest1, guest2 = lab.guests
    guest1.run(f"rdgram ping -c 1 -W {guest1.timeout} $LAB_PEER")
    with apply_netem(guest2, f"delay {20 * lab.config.slowdown}ms"), expect_rx_datagrams(guest2, 2):
        attempts = (run_qperf(lab, prefix) for _ in range(5))
        output = next((text for text in attempts if "connect failed" not in text), "no start")
    assert re.search(r"(?s)latency += +[\d.]*[1-9].*bw += +[\d.]*[1-9]", output), output


def test_qperf_with_the_preload_library(lab: Lab) -> None:
    expect_qperf_to_work(lab, "rdgram run")


def test_qperf_with_the_rds_family_number(lab: Lab) -> None:
    lab.reload_module("family=21")
    expect_qperf_to_work(lab, "")


def test_python_loses_nothing(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    cases = ["plain", "connected", "threaded", "threaded_with_timeout", "epoll", "selected"]
    with run_server(guest2, f"{RUN_UDP} {PYTHON} echo :: {PORT}"):
        with inject_packet_loss(lab), expect_rx_datagrams(guest1, BURST_COUNT * len(cases)):
            guest1.run(f"{RUN_UDP} {PYTHON} {' '.join(cases)} $LAB_PEER {PORT}")
        guest1.run(f"{RUN_UDP} {PYTHON} options refused both_families duplicated forked "
                   f"$LAB_PEER {PORT}")


def test_close_cancels_nothing(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    sink = guest2.start(f"exec {RUN_UDP} {PYTHON} sink 0.0.0.0 {PORT}")
    sink.wait_for_output("bound", guest2.timeout)
    with apply_netem(guest1, "delay 100ms"):
        guest1.run(f"{RUN_UDP} {PYTHON} send_and_exit $LAB_PEER {PORT}")
        sink.result(guest2.timeout)


@for_each(["keeps_bound_device", "keeps_filter", "refuses_ebpf_filter", "keeps_peer_address"])
def test_restrictions(lab: Lab, case: str) -> None:
    guest1, guest2 = lab.guests
    with run_server(guest2, f"{RUN_UDP} {PYTHON} echo :: {PORT}"):
        guest1.run(f"{RUN_UDP} {PYTHON} {case} $LAB_PEER {PORT}")


def test_java_loses_nothing(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    with run_server(guest2, f"{RUN_UDP} {JAVA} {PORT}"), inject_packet_loss(lab), \
            expect_rx_datagrams(guest1, 2 * BURST_COUNT):
        guest1.run(f"{RUN_UDP} {JAVA} {PORT} $LAB_PEER")


def test_other_ports_stay_with_udp(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    with run_server(guest2, f"{PYTHON} echo :: 53"):
        guest1.run(f"{RUN_UDP} {PYTHON} plain connected $LAB_PEER 53")


def test_exit_statuses(lab: Lab) -> None:
    invalid_arguments = [f"--udp '{ports}' true"
                         for ports in ("", "0", "65536", "9-8", "1,", "1-", "x")]
    statuses = {"sh -c 'exit 7'": 7, "/": 126, "/absent": 127, "": 2,
                **dict.fromkeys(invalid_arguments, 2)}
    output = lab.guests[0].run("\n".join(
        f"rdgram run {arguments} 2> /dev/null || echo $?" for arguments in statuses))
    assert list(map(int, output.split())) == list(statuses.values()), output


def test_programs_that_cannot_be_moved_are_refused(lab: Lab) -> None:
    guest = lab.guests[0]
    guest.run("""cd /tmp; printf '#! /lab/busybox sh\\n' > script; chmod +x script
        cp /bin/true setuid; chmod 4755 setuid""")
    for command, cause in (
            ("PATH=/absent:/lab:$PATH rdgram run busybox", "/lab/busybox: it is statically linked"),
            ("rdgram run /tmp/script", "/lab/busybox: it is statically linked"),
            ("rdgram run build/selftests/client-go", "Go program"),
            ("rdgram run build/selftests/compat_test", "word size"),
            (f"{AS_NOBODY} rdgram run /tmp/setuid", "set-user-ID")):
        output = run_expecting_failure(guest, command, 126)
        assert cause in output and "--force" in output, output
    guest.run("rdgram run /tmp/setuid")
    assert "librdgram-preload" in guest.run("rdgram run --force /lab/busybox env")
