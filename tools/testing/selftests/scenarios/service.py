# SPDX-License-Identifier: GPL-2.0
"""An address on rail 0 that moves between guests."""

from collections.abc import Iterator
from contextlib import contextmanager

from rdlab import Guest, Lab

from .sockets import Family, Socket

HOST_NUMBER = 100


class ServiceAddress:
    def __init__(self, lab: Lab, family: Family) -> None:
        self.lab = lab
        self.family = family
        self.host = family.make_address(HOST_NUMBER)
        self.owners: list[Guest] = []

    def add(self, guest: Guest) -> None:
        """Add the address to guest, and flush the neighbour entries as a gratuitous ARP would."""
        # An IPv6 address that is deprecated is never chosen as a source.
        lifetime = "preferred_lft 0" if ":" in self.host else ""
        guest.run(f"{self.family.format_add(self.host)} {lifetime}")
        self.lab.run(f"ip neighbour flush to {self.host}")
        self.owners.append(guest)

    def remove(self, guest: Guest | None = None) -> None:
        """Delete the address from guest, by default from its only owner."""
        guest = guest or self.owners[0]
        guest.run(self.family.format_delete(self.host))
        self.owners.remove(guest)

    def move(self, guest: Guest) -> None:
        self.remove()
        self.add(guest)


@contextmanager
def serve_address(lab: Lab, family: Family, owner: Guest) -> Iterator[ServiceAddress]:
    service = ServiceAddress(lab, family)
    service.add(owner)
    yield service
    service.remove()


def expect_new_owner(sender: Socket, host: str, new_receiver: Socket, old_receiver: Socket) -> None:
    """Check that datagrams to host reach only new_receiver.

    The first one may fail with ECONNRESET, if it is transmitted before the sender detects
    the move.
    """
    status = sender.try_deliver(host, 100)
    old_receiver.expect_queued()
    assert status in ("ok", "ECONNRESET"), status
    new_receiver.expect_queued(*([100] if status == "ok" else []))
    sender.deliver(host, 101, count=3)
    new_receiver.expect_queued(101, 102, 103)
    old_receiver.expect_queued()
