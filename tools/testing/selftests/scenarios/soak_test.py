# SPDX-License-Identifier: GPL-2.0
"""Random faults, one or two at a time, under verified streams in both directions.

LAB_SEED determines the faults and their durations, and LAB_FAULTS their number.
"""

import os
import random
import time
from contextlib import ExitStack

from rdlab import Lab

from . import faults
from .duplex import Duplex
from .faults import Fault
from .rails import SPARE_RAIL, two_subnets
from .traffic import read_counter, set_tunables

RAIL_FAULTS = [*faults.OUTAGES, faults.packet_loss, faults.reordering]
HOST_FAULTS = [faults.reset, faults.reset, faults.freeze]
DEBUG_KERNEL_FAULTS = [faults.failing_device, faults.failing_slab, faults.failing_pages] * 2
DURATIONS_SECONDS = (0, 0.02, 0.1, 0.3, 0.3, 0.8)


def inject_faults(lab: Lab, rng: random.Random, candidates: list[Fault], max_count: int) -> int:
    """Apply up to max_count simultaneous faults, at most one per guest. Return their count."""
    guests = rng.sample(lab.guests, min(max_count, rng.choice((1, 2))))
    with ExitStack() as stack, open(lab.config.directory / "faults.log", "a") as log:
        for guest in guests:
            fault, rail = rng.choice(candidates), rng.choice((0, SPARE_RAIL))
            print(f"{fault.__name__} on guest {guest.number}, rail {rail}", file=log, flush=True)
            stack.enter_context(fault(guest, rail))
        time.sleep(rng.choice(DURATIONS_SECONDS))
    return len(guests)


def test_nothing_is_lost_repeated_or_reordered(lab: Lab) -> None:
    fault_count = int(os.environ.get("LAB_FAULTS") or 30)
    is_debug = lab.config.kernel == "debug"
    candidates = RAIL_FAULTS + HOST_FAULTS + (DEBUG_KERNEL_FAULTS if is_debug else [])
    rng = random.Random(lab.config.seed)
    print(f"soak: LAB_SEED={lab.config.seed} LAB_FAULTS={fault_count}", flush=True)
    slowdown = lab.config.slowdown
    set_tunables(lab, heartbeat_ms=50 * slowdown, dead_ms=3000 * slowdown,
                 peer_timeout_ms=60000 * slowdown, lane_rate_bytes="64k", sndbuf_bytes="256k")
    with two_subnets(lab):
        streams = [Duplex(lab, flows=2, size=f"{300000 // slowdown} mixed"),
                   Duplex(lab, flows=2, size="2000 mixed", ipv6=True)]
        injected_count = 0
        while injected_count < fault_count:
            if not injected_count or rng.random() < 0.6:
                for duplex in streams:
                    duplex.wait_until_flowing()
            injected_count += inject_faults(lab, rng, candidates, fault_count - injected_count)
        datagram_count = sum(duplex.finish() for duplex in streams)
    totals = ", ".join(f"{name} {sum(read_counter(guest, name) for guest in lab.guests)}"
                       for name in ("connects", "failovers", "tx_resent_bytes"))
    print(f"soak: {datagram_count} datagrams verified; {totals}", flush=True)
