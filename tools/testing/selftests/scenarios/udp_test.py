# SPDX-License-Identifier: GPL-2.0
"""Debian's UDP programs under `rdgram run --udp`, and servers with clients that do not keep up."""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator

from rdlab import Guest, Lab

from .marks import for_each
from .preload import RUN_UDP, UNMODIFIED, expect_rx_datagrams, inject_packet_loss, run_server
from .traffic import PORT, set_tunables, stop, wait_for_counter

STALL = f"{RUN_UDP} python3 -IS {UNMODIFIED}/stall.py"
# A recursive query for the address of localhost. The socket is connected, so it checks the source.
QUERY = r"""python3 -IS -c 'import socket, sys
sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
sock.connect((sys.argv[1], 53))
sock.send(b"id\1\0\0\1" + bytes(6) + b"\tlocalhost\0\0\1\0\1")
print(socket.inet_ntoa(sock.recv(512)[-4:]))'"""
UNBOUND_CONFIG = """server:
    interface-automatic: yes
    access-control: 0.0.0.0/0 allow
    username: ""
    chroot: ""
    directory: /tmp
    pidfile: ""
"""


@contextlib.contextmanager
def run_daemon(guest: Guest, command: str, ready_test: str) -> Iterator[None]:
    job = guest.start(f"exec {command}")
    guest.wait_until(ready_test)
    yield
    assert job.status is None, job.output
    stop(guest, job)


def format_tcp_listening(port: int) -> str:
    return f"ss -Hltn | grep -q :{port}"


def format_rdgram_bound(port: int) -> str:
    return f"rdgram socket --port {port} | grep -q :{port}"


def test_iperf3_loses_nothing(lab: Lab) -> None:
    """A lost first datagram would end the test, so the loss needs rdgram from the start."""
    guest1, guest2 = lab.guests
    iperf3 = "rdgram run --udp 5201 build/bin/iperf3"
    with run_daemon(guest2, f"{iperf3} --server", format_tcp_listening(5201)), \
            inject_packet_loss(lab), expect_rx_datagrams(guest1, 2), expect_rx_datagrams(guest2, 2):
        report = json.loads(guest1.run(f"{iperf3} -c $LAB_PEER --udp --bidir -P 2 -t 2 --json"))
    streams = [stream["udp"] for stream in report["end"]["streams"]]
    assert len(streams) == 4, report
    assert all(stream["packets"] and not stream["lost_packets"] for stream in streams), streams


def test_iperf(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    iperf = "rdgram run --udp 5001 iperf --udp"
    with run_daemon(guest2, f"{iperf} --server", format_rdgram_bound(5001)), \
            expect_rx_datagrams(guest2, 10):
        output = guest1.run(f"{iperf} -c $LAB_PEER -t 0.5")
    assert re.search(r"(?s)Server Report.* 0/ *\d+ \(0%\)", output), output


def test_netperf(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    prefix = "rdgram run --udp 1024-65535 build/bin"
    with run_daemon(guest2, f"{prefix}/netserver -D -N", format_tcp_listening(12865)), \
            expect_rx_datagrams(guest2, 10):
        output = guest1.run(f"{prefix}/netperf -H $LAB_PEER -t UDP_RR -l 1 -P 0 -v 0")
    assert float(output) > 0


def test_sockperf(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    sockperf = "rdgram run --udp 11111 sockperf"
    with run_daemon(guest2, f"{sockperf} server", format_rdgram_bound(11111)), \
            expect_rx_datagrams(guest2, 10):
        output = guest1.run(f"{sockperf} ping-pong -i $LAB_PEER -t 1 --mps 200")
    assert "# dropped messages = 0; # duplicated messages = 0" in output, output


@for_each(["dnsmasq", "unbound"])
def test_dns_server_replies_from_the_queried_address(lab: Lab, name: str) -> None:
    guest1, guest2 = lab.guests
    (lab.config.directory / "unbound.conf").write_text(UNBOUND_CONFIG)
    command = {"dnsmasq": "dnsmasq --no-daemon --host-record=localhost,127.0.0.1",
               "unbound": "build/bin/unbound -d -c /run/lab/unbound.conf"}[name]
    guest2.run("ip address add 192.0.2.53/24 dev eth0")
    with run_daemon(guest2, f"rdgram run --udp 53 {command}", format_rdgram_bound(53)), \
            expect_rx_datagrams(guest2, 2):
        for address in ("$LAB_PEER", "192.0.2.53"):
            assert guest1.run(f"rdgram run --udp 53 {QUERY} {address}").strip() == "127.0.0.1"
    guest2.run("ip address delete 192.0.2.53/24 dev eth0")


def test_node(lab: Lab) -> None:
    guest, node = lab.guests[0], os.path.realpath(shutil.which("node") or "node")
    with expect_rx_datagrams(guest, 2):
        guest.run(f"{RUN_UDP} /host{node} --jitless {UNMODIFIED}/echo.mjs {PORT}")


@for_each(["blocking", "asyncio"])
def test_stopped_client_does_not_stop_the_server(lab: Lab, server: str) -> None:
    guest1, guest2 = lab.guests
    set_tunables(guest2, sndbuf_bytes="64k")
    with run_server(guest2, f"{STALL} {server} 0.0.0.0 {PORT}"):
        delay_seconds = float(guest1.run(f"{STALL} stopped $LAB_PEER {PORT}"))
        wait_for_counter(guest2, "tx_dropped", "-gt 0")
    print(f"udp: the {server} server answered within {delay_seconds:.2f} s", flush=True)


@for_each([0, 1])
def test_slow_client_loses_nothing(lab: Lab, client_index: int) -> None:
    server = lab.guests[1]
    set_tunables(server, sndbuf_bytes="64k")
    with run_server(server, f"{STALL} blocking 0.0.0.0 {PORT}"):
        client = lab.guests[client_index].start(f"{STALL} slow {server.address4()} {PORT}")
        server.wait_until("rdgram socket --waiting | grep -q reader")
        client.result(server.timeout)
        wait_for_counter(server, "tx_dropped", "= 0")
