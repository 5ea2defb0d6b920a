# SPDX-License-Identifier: GPL-2.0
"""tc filters for the packets that a guest receives on rail 0."""

from collections.abc import Iterator
from contextlib import contextmanager

from rdlab import Guest, Lab

from .faults import FaultContext, run_around


@contextmanager
def attach_ingress_qdisc(lab: Lab, guest: Guest) -> Iterator[None]:
    """Reload the module before removal: changing a qdisc drops packets, which breaks rxe."""
    with run_around(guest, "tc qdisc add dev eth0 clsact", "tc qdisc delete dev eth0 clsact"):
        yield
        lab.reload_module()


def drop_received(guest: Guest, classifier: str, priority: int = 1) -> FaultContext:
    """Needs attach_ingress_qdisc(). Filters that overlap in time need different priorities."""
    location = f"dev eth0 ingress priority {priority}"
    return run_around(guest, f"tc filter add {location} {classifier} action drop",
                      f"tc filter delete {location}")
