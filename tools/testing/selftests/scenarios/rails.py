# SPDX-License-Identifier: GPL-2.0
"""Setup of the spare rail, and detection of the rails that carry traffic."""

from collections.abc import Iterator
from contextlib import contextmanager

from rdlab import Guest, Lab

from .faults import FaultContext, run_around

SPARE_RAIL = 1
# Far more bytes than probes and connection attempts produce in one interval.
TRAFFIC_BYTES = 50_000


@contextmanager
def two_subnets(lab: Lab) -> Iterator[None]:
    """Add an RDMA device to the spare rail, which has its own subnet."""
    first = lab.guests[0]
    with run_around(lab, first.add_device_command(SPARE_RAIL),
         first.remove_device_command(SPARE_RAIL)):
        yield


def move_spare_rail_to_first_subnet(lab: Lab) -> FaultContext:
    own, shared = "198.51.100.$LAB_GUEST/24 dev eth1", "192.0.2.10$LAB_GUEST/24 dev eth1"
    return run_around(lab, f"ip address delete {own}; ip address add {shared}",
                      f"ip address delete {shared}; ip address add {own}")


@contextmanager
def one_subnet(lab: Lab) -> Iterator[None]:
    """Put both rails on one subnet, with no routing rules or ARP settings."""
    with move_spare_rail_to_first_subnet(lab), two_subnets(lab):
        yield


def read_tx_bytes(guest: Guest, rail: int) -> int:
    return int(guest.run(f"cat {guest.get_tx_bytes_path(rail)}"))


def wait_for_rail_traffic(lab: Lab, *rails: int, interval_count: int = 1) -> None:
    """Wait until every guest transmits data on each of rails.

    Each must exceed TRAFFIC_BYTES in interval_count consecutive intervals, which are too
    short for probes to reach that amount.
    """
    lab.run("\n".join(
        f"""f={lab.guests[0].get_tx_bytes_path(rail)}; streak=0
        while [ $streak -lt {interval_count} ]; do
            read -r before < $f; sleep {lab.config.slowdown / 10}; read -r now < $f
            streak=$((now - before > {TRAFFIC_BYTES} ? streak + 1 : 0))
        done"""
        for rail in rails))
