# SPDX-License-Identifier: GPL-2.0
"""The example page cache, shared by three hosts."""

from rdlab import Lab

from . import faults
from .rails import two_subnets
from .traffic import wait_for_counter

GUESTS = 3


def test_invariants_hold_through_a_rail_failure(lab: Lab) -> None:
    """The rail with the sockets' addresses fails, and stays down until the programs exit."""
    guest1 = lab.guests[0]
    hosts = " ".join(guest.address4() for guest in lab.guests)
    with two_subnets(lab):
        lab.run(f"for host in {hosts}; do rdgram ping -c 1 -W {guest1.timeout} $host; done")
        for guest in lab.guests:
            wait_for_counter(guest, "live_conns", f"-ge {2 * (GUESTS - 1)}")
        jobs = [guest.start(f"build/userspace/examples/page-cache {4 + lab.config.slowdown} "
                            f"{index} {hosts}") for index, guest in enumerate(lab.guests)]
        for job in jobs:
            job.wait_for_output("joined", guest1.timeout)
        with faults.carrier_loss(guest1, 0):
            assert all(job.status is None for job in jobs), [job.output for job in jobs]
            for output in lab.wait(jobs):
                assert "invariants hold" in output, output
        for guest in lab.guests:
            wait_for_counter(guest, "live_pinned_pages", "= 0")
