# SPDX-License-Identifier: GPL-2.0
"""The memory cost of idle peers, and the latency cost of unreachable peers."""

import json
import re
import statistics
import time
from collections.abc import Iterator

from rdlab import Guest, Lab
from scenarios import traffic
from scenarios.faults import run_around
from scenarios.traffic import read_counter, set_tunables, wait_for_counter

FIRST_HOST = 0x1000
FIRST_DEAD_HOST = 0x2000
IDLE_PEERS = 100
DEAD_PEERS = 200


def read_kernel_memory_kib(guest: Guest) -> int:
    """Return the memory that is not free, page cache or anonymous process memory."""
    time.sleep(3)  # Wait for frees that are deferred to RCU or to a work item.
    text = guest.run("echo 2 > /proc/sys/vm/drop_caches; cat /proc/meminfo /proc/zoneinfo")
    fields = {name: int(value) for name, value in re.findall(r"(?m)^(\w+): +(\d+) kB", text)}
    per_cpu_free = 4 * sum(map(int, re.findall(r"count: +(\d+)", text)))
    return (fields["MemTotal"] - fields["MemFree"] - per_cpu_free
            - fields["Cached"] - fields["AnonPages"])


def create_idle_peers(lab: Lab) -> None:
    """Connect IDLE_PEERS peers, sending each enough data to grow its rings."""
    set_tunables(lab, idle_ms=600000, peer_timeout_ms=60000)
    lab.guests[0].run(f"build/selftests/traffic -n {IDLE_PEERS} -s 300000 "
                      f"scatter 2001:db8::{FIRST_HOST:x} 0")
    for guest in lab.guests:
        wait_for_counter(guest, "live_flows", "= 0")
        wait_for_counter(guest, "live_conns", f"= {IDLE_PEERS}")


def reclaim_peers(lab: Lab) -> None:
    """Expire the idle peers. One whose CLOSE record is lost is kept for peer_timeout_ms."""
    set_tunables(lab, idle_ms=100, peer_timeout_ms=1000)
    for guest in lab.guests:
        wait_for_counter(guest, "live_peers", "= 0")


def build_address_script(verb: str, count: int = IDLE_PEERS) -> str:
    lines = [f"address {verb} 2001:db8::{FIRST_HOST + i:x}/64 dev eth0" for i in range(count)]
    return "\n".join(["ip -batch - << END", *lines, "END"])


def measure_memory(lab: Lab) -> Iterator[str]:
    """A warm-up round first fills the kernel's own caches, such as the neighbour table."""
    with run_around(lab.guests[1], build_address_script("add"), build_address_script("delete")):
        create_idle_peers(lab)
        reclaim_peers(lab)
        before = [read_kernel_memory_kib(guest) for guest in lab.guests]
        for state, enter_state in (("idle", create_idle_peers), ("reclaimed", reclaim_peers)):
            enter_state(lab)
            for guest, baseline_kib in zip(lab.guests, before):
                ring_kib = read_counter(guest, "live_ring_bytes") / 1024
                yield (f"memory, {state} peer, guest {guest.number}: "
                       f"{(read_kernel_memory_kib(guest) - baseline_kib) / IDLE_PEERS:.1f} KiB, "
                       f"of which rings {ring_kib / IDLE_PEERS:.0f}")


def measure_round_trips(guest: Guest) -> str:
    report = json.loads(guest.run("rdgram ping --json -c 1000 -i 0.005 $LAB_PEER"))
    percentiles = statistics.quantiles([ping["time_ms"] for ping in report["pings"]], n=100)
    return f"p50 {percentiles[49]:.2f} ms, p99 {percentiles[98]:.2f} ms"


def measure_latency(lab: Lab) -> Iterator[str]:
    guest1 = lab.guests[0]
    yield f"latency, alone: {measure_round_trips(guest1)}"
    traffic.start(guest1, f"-n {DEAD_PEERS} scatter 2001:db8::{FIRST_DEAD_HOST:x} 0")
    wait_for_counter(guest1, "dials", f"-gt {3 * DEAD_PEERS}")
    yield f"latency, beside {DEAD_PEERS} dead peers: {measure_round_trips(guest1)}"
