# SPDX-License-Identifier: GPL-2.0
"""The cost of first contact with many addresses, on a device with slow control commands."""

import time
from collections.abc import Iterator

from rdlab import Lab
from scenarios import traffic
from scenarios.adapter_test import enable_profile
from scenarios.faults import run_around
from scenarios.listener_test import has_listener
from scenarios.traffic import read_counter

from .isolation import collect_result, start_neighbor
from .peers import FIRST_HOST, build_address_script

ADDRESS_COUNT = 1000
PEER_TIMEOUT_MS = 120000


def time_first_contact(lab: Lab) -> float:
    """Return the seconds until guest 1 has delivered a datagram to each address."""
    guest1, guest2 = lab.guests[:2]
    with enable_profile(guest1, "slow_commands"), enable_profile(guest2, "slow_commands"):
        start_time = time.monotonic()
        traffic.start(guest1, f"-t {PEER_TIMEOUT_MS} -n {ADDRESS_COUNT} "
                      f"scatter 2001:db8::{FIRST_HOST:x} 0").result(PEER_TIMEOUT_MS / 1000)
        return time.monotonic() - start_time


def measure_contact(lab: Lab) -> Iterator[str]:
    """Needs InfiniBand: on RoCE each address takes a GID, and the adapter uses only 256."""
    guest1, guest2 = lab.guests[:2]
    with run_around(guest2, build_address_script("add", ADDRESS_COUNT),
                    build_address_script("delete", ADDRESS_COUNT)):
        guest2.wait_until(has_listener(f"2001:db8::{FIRST_HOST + ADDRESS_COUNT - 1:x}"))
        probe = start_neighbor(guest1, "probe")
        attempt_count = -sum(read_counter(guest, "dials") for guest in lab.guests)
        seconds = time_first_contact(lab)
        attempt_count += sum(read_counter(guest, "dials") for guest in lab.guests)
        yield (f"contact, {ADDRESS_COUNT:,} addresses: {attempt_count / ADDRESS_COUNT:.2f} "
               f"attempts for each, {seconds:.1f} s; {collect_result(guest1, probe)}")
        lab.reload_module()
