# SPDX-License-Identifier: GPL-2.0
"""The Wireshark dissector, on a QEMU capture of guest 1's rail 0."""

import contextlib
import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rdlab import CHECKOUT, Guest, Lab

from . import traffic
from .marks import only_with
from .traffic import PORT

SIZE, COUNT = 70001, 3


@contextlib.contextmanager
def capture_packets(guest: Guest) -> Iterator[Path]:
    path = guest.directory / "cable0.pcap"
    guest.qemu.monitor("object-add", **{"qom-type": "filter-dump"}, id="dump", netdev="cable0",
                       file=str(path))
    yield path
    guest.qemu.monitor("object-del", id="dump")


def dissect(capture: Path, names: list[str], *options: str) -> dict[str, list[str]]:
    """Return all values of each field in names. Fails on a Lua error or a malformed frame."""
    fields = [f"rdgram.{name}" for name in [*names, "malformed"]] + ["_ws.lua.error"]
    packets = json.loads(subprocess.run(
        ["tshark", "-n", "-X", f"lua_script:{CHECKOUT}/userspace/wireshark/rdgram.lua", *options,
         "-r", capture, "-T", "json", *(f"-e{field}" for field in fields)],
        capture_output=True, check=True).stdout)
    decoded: dict[str, list[str]] = defaultdict(list)
    for packet in packets:
        for field, values in packet["_source"]["layers"].items():
            decoded[field.removeprefix("rdgram.")] += values
    assert set(decoded) == set(names), f"{capture}: {set(decoded) ^ set(names)}"
    return decoded


def generate_traffic(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    traffic.set_tunables(guest2, allow="none")
    assert traffic.send(guest1, guest2.address6()) == "EACCES"
    traffic.set_tunables(guest2, allow="attached")
    traffic.Stream(lab, f"-n {COUNT} -s {SIZE}").expect_complete()
    member = traffic.start(guest2, f"subscribe $LAB_PEER {PORT}")
    member.wait_for_output("joined", guest2.timeout)
    server = guest2.start("exec rdgram bench --server")
    guest2.wait_until("ss -Hltn | grep -q :18700")
    guest1.run("rdgram bench -T rdgram -w atomic,segmented -r 1 -t 0.05 $LAB_PEER")
    traffic.stop(guest2, server)


@only_with(driver="rxe")
def test_fields_match_the_traffic(lab: Lab) -> None:
    with capture_packets(lab.guests[0]) as capture:
        generate_traffic(lab)
    expected = {
        "hello.verdict": {"0", "3"}, "hello.frame_bytes": {"131072"},
        "ports.address": {f"::ffff:{guest.address4()}" for guest in lab.guests},
        "data.dst_port": {str(PORT)}, "datagram.length": {str(SIZE)},
        "status.delivered": {str(COUNT * (SIZE + 128))},
        "group.word": {"1", "4"}, "group.port": {str(PORT)},
        "request.kind": {"2"}, "request.reach": {"8"}, "result.outcome": {"0"},
        "datagram.segment_len": {"64"},
    }
    decoded = dissect(capture, list(expected))
    for name, values in expected.items():
        assert values <= set(decoded[name]), (name, set(decoded[name]))
    assert decoded["datagram.length"].count(str(SIZE)) >= COUNT
    # Wireshark dissects each packet again, after a first pass with fields or without.
    for options in (["-2"], ["-2", "-R", "frame"]):
        assert dissect(capture, list(expected), *options) == decoded, options
