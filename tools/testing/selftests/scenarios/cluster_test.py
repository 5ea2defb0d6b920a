# SPDX-License-Identifier: GPL-2.0
"""Link flaps in a full mesh of three hosts."""

import itertools
import time

from rdlab import Lab

from .duplex import Duplex
from .traffic import read_counter, set_tunables, wait_for_counter

GUESTS = 3
FLAP_COUNT = 12
# The limit for each peer: a burst of fast retries after each failure, then a few per second.
MAX_ATTEMPTS_PER_SECOND = 8


def count_connect_attempts(lab: Lab) -> int:
    return sum(read_counter(guest, "dials") for guest in lab.guests)


def test_connect_attempts_are_bounded_during_flaps_and_stop_afterwards(lab: Lab) -> None:
    pairs = [Duplex(lab, flows=1, guest_indexes=pair)
             for pair in itertools.combinations(range(GUESTS), 2)]
    before, start = count_connect_attempts(lab), time.monotonic()
    for step in range(FLAP_COUNT + 2):
        if step < FLAP_COUNT:
            lab.guests[step % GUESTS].set_link(0, up=False)
        time.sleep(0.15 + step % 4 * 0.15)
        if step:
            lab.guests[(step - 1) % GUESTS].set_link(0, up=True)
    max_attempts = MAX_ATTEMPTS_PER_SECOND * GUESTS * (GUESTS - 1) * (time.monotonic() - start)
    assert 0 < count_connect_attempts(lab) - before < max_attempts

    # Keep an emulator that is short of CPU time from being detected as another flap.
    set_tunables(lab, heartbeat_ms=500 * lab.config.slowdown)
    for duplex in pairs:
        duplex.wait_until_flowing()
    for guest in lab.guests:
        wait_for_counter(guest, "live_conns", f"= {GUESTS - 1}")
    final_attempts = count_connect_attempts(lab)
    for duplex in pairs:
        duplex.finish()
    for guest in lab.guests:
        wait_for_counter(guest, "rx_frames", f"-gt {read_counter(guest, 'rx_frames') + 4}")
    assert count_connect_attempts(lab) == final_attempts
