# SPDX-License-Identifier: GPL-2.0
"""Busy flows to one peer move to further lanes and back, with no loss or reordering."""

import json
import time
from typing import Any

from rdlab import Guest, Lab
from rdlab.guest import LOAD, UNLOAD
from rdlab.job import wait_until

from . import faults, traffic
from .faults import Fault
from .marks import for_each
from .traffic import ENDLESS, PORT, Stream, read_counter, set_tunables, wait_for_counter

CPUS = 2
# Low enough for the slowest lab to reach the rate, and to drain the buffer in 100 ms.
LANE_RATE = "64k"
SNDBUF = "32k"
# Several times what a lane needs to be selected and connected.
OBSERVATION_SECONDS = 2


def read_peer(guest: Guest) -> Any:
    [peer] = json.loads(guest.run("rdgram peer --json"))["peers"]
    return peer


def read_busy_lanes(guest: Guest) -> set[int]:
    return {conn["lane"] for conn in read_peer(guest)["connections"] if conn.get("busy_flows")}


def wait_for_busy_lanes(guest: Guest, expected: set[int]) -> None:
    assert wait_until(lambda: read_busy_lanes(guest) == expected, guest.timeout,
                      guest.console), read_peer(guest)


def start_streams(lab: Lab) -> list[Stream]:
    set_tunables(lab.guests[0], lane_rate_bytes=LANE_RATE, sndbuf_bytes=SNDBUF)
    return [Stream(lab, ENDLESS, port=PORT + index) for index in range(2)]


def start_spread_streams(lab: Lab) -> list[Stream]:
    streams = start_streams(lab)
    wait_for_busy_lanes(lab.guests[0], {0, 1})
    return streams


def stop_and_verify(streams: list[Stream]) -> None:
    for stream in streams:
        stream.stop_and_verify()


def test_flows_spread_and_return(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    set_tunables(lab, idle_ms=500)
    for index in (0, 1):
        streams = start_spread_streams(lab)
        assert len(read_peer(guest2)["connections"]) == 2
        streams.pop(index).stop_and_verify()
        wait_for_counter(guest1, "live_peers", "= 1")
        assert read_busy_lanes(guest1) <= {0}
        sent_count = read_counter(guest1, "tx_datagrams")
        assert index or read_peer(guest1)["tx_datagrams"] >= sent_count
        stop_and_verify(streams)
    for guest in lab.guests:
        wait_for_counter(guest, "live_peers", "= 0")


@for_each(["one_flow", "max_lanes", "lane_rate_bytes", "shared_port"])
def test_no_lane_is_opened(lab: Lab, reason: str) -> None:
    guest1 = lab.guests[0]
    set_tunables(guest1, max_lanes=1 if reason == "max_lanes" else 8, sndbuf_bytes=SNDBUF,
                 lane_rate_bytes="2G" if reason == "lane_rate_bytes" else LANE_RATE)
    options = "-r" if reason == "shared_port" else ""
    streams = [Stream(lab, ENDLESS, port=PORT + index, receiver_options=options)
               for index in range(1 if reason == "one_flow" else 2)]
    time.sleep(OBSERVATION_SECONDS)
    assert read_counter(guest1, "live_peers") == 1
    stop_and_verify(streams)


def test_flows_stay_if_the_peer_refuses_the_lane(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    set_tunables(guest2, max_peers=3)
    streams = start_streams(lab)
    wait_for_counter(guest1, "live_peers", "= 2")
    time.sleep(OBSERVATION_SECONDS)
    assert read_busy_lanes(guest1) <= {0}
    stop_and_verify(streams)
    wait_for_counter(guest1, "live_peers", "= 1")


@for_each([faults.reset, faults.blackhole])
def test_lanes_survive(lab: Lab, fault: Fault) -> None:
    streams = start_spread_streams(lab)
    with fault(lab.guests[0], 0):
        time.sleep(1)
    wait_for_busy_lanes(lab.guests[0], {0, 1})
    stop_and_verify(streams)


def test_block_cuts_every_lane(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    streams = start_spread_streams(lab)
    guest2.run(f"rdgram peer block {guest1.address4()}")
    received_count = read_counter(guest2, "rx_datagrams")
    for stream in streams:
        assert traffic.wait_for_result(guest1, stream.sender) in ("ECONNRESET", "EACCES")
    assert read_counter(guest2, "rx_datagrams") == received_count


def test_restart_is_counted_once_and_ends_the_lanes(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    streams = start_spread_streams(lab)
    # Guest 1 must not get the CLOSE records of the unload, or it would count no restart.
    with faults.blackhole(guest2, 0):
        guest2.run(f"{UNLOAD}\n{LOAD} max_peers=3")
    for stream in streams:
        assert traffic.wait_for_result(guest1, stream.sender) in ("ECONNRESET", "ECONNREFUSED")
    traffic.expect_transfer(lab)
    assert read_counter(guest1, "peer_resets") == 1
    wait_for_counter(guest1, "live_peers", "= 1")


def test_unload_does_not_wait_for_a_new_lane(lab: Lab) -> None:
    guest1 = lab.guests[0]
    start_streams(lab)
    wait_for_counter(guest1, "live_peers", "= 2")
    start = time.monotonic()
    guest1.run(f"{UNLOAD}\n{LOAD}")
    assert time.monotonic() - start < 10 * lab.config.slowdown
