# SPDX-License-Identifier: GPL-2.0
"""The tracepoints of acks, window stalls, retransmissions and failover."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from rdlab import Guest, Lab

from . import faults, traffic
from .duplex import Duplex
from .rails import SPARE_RAIL, two_subnets, wait_for_rail_traffic

TRACING = "/sys/kernel/tracing"
# The sequence numbers that a datagram takes beyond its length.
DATAGRAM_OVERHEAD = 128

Fields = dict[str, str]


@contextmanager
def record_events(guest: Guest, name: str) -> Iterator[list[Fields]]:
    """After the block, the list has the fields of each rdgram_<name> event."""
    enable = f"{TRACING}/events/rdgram/rdgram_{name}/enable"
    events: list[Fields] = []
    with faults.run_around(guest, f": > {TRACING}/trace; echo 1 > {enable}", f"echo 0 > {enable}"):
        yield events
    for line in guest.run(f"grep rdgram_{name}: {TRACING}/trace").splitlines():
        events.append(dict(re.findall(r"(\w+)=(\S+)", line)))


def test_acks_add_up_to_the_stream(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    with record_events(guest1, "ack") as acks:
        traffic.Stream(lab, "-n 50 -s 8000").expect_complete()
    assert {ack["remote"] for ack in acks} == {f"[::ffff:{guest2.address4()}]:{traffic.PORT}"}
    assert sum(int(ack["bytes"]) for ack in acks) == 50 * (8000 + DATAGRAM_OVERHEAD), acks


def test_datagram_beyond_the_window_stalls(lab: Lab) -> None:
    size = 1 << 20
    with record_events(lab.guests[0], "window_stall") as stalls:
        traffic.Stream(lab, f"-n 1 -s {size}").expect_complete()
    assert int(stalls[0]["bytes"]) == size > int(stalls[0]["window_end"]), stalls


def test_retransmissions_add_up_to_the_counter(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    stream = traffic.Stream(lab, traffic.ENDLESS)
    stream.wait_until_flowing()
    with record_events(guest1, "retransmit") as retransmissions:
        before = traffic.read_counter(guest1, "tx_resent_bytes")
        while traffic.read_counter(guest1, "tx_resent_bytes") == before:
            guest2.run(faults.RESET)
            stream.wait_until_flowing()
        stream.stop_and_verify()
    resent_bytes = traffic.read_counter(guest1, "tx_resent_bytes")
    assert resent_bytes - before <= sum(int(event["bytes"]) for event in retransmissions) \
        <= resent_bytes, retransmissions


def test_failover_names_the_rail(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    with two_subnets(lab):
        duplex = Duplex(lab)
        wait_for_rail_traffic(lab, 0, SPARE_RAIL)
        with record_events(guest1, "failover") as failovers:
            before = traffic.read_counter(guest1, "failovers")
            with faults.blackhole(guest1, SPARE_RAIL):
                traffic.wait_for_counter(guest1, "failovers", f"-gt {before}")
                duplex.wait_until_flowing()
        duplex.finish()
    assert any(event["remote"] == f"::ffff:{guest2.address4(SPARE_RAIL)}" and int(event["flows"])
               for event in failovers), failovers
