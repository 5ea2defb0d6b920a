# SPDX-License-Identifier: GPL-2.0
"""Hosts whose interfaces have different MTUs agree on the smaller."""

from collections.abc import Iterator
from contextlib import contextmanager

from rdlab import Guest, Lab

from . import faults
from .ingress import attach_ingress_qdisc, drop_received
from .marks import for_each
from .sockets import FAMILIES, IPV4, Socket, open_receiver, start_drivers
from .traffic import PORT, set_tunables

SMALL_MTU = 1500
ETHERNET_HEADER_BYTES = 14
LONG_SIZE = 60000


@contextmanager
def lower_mtu(guest: Guest) -> Iterator[None]:
    """An adapter drops frames over its MTU. virtio-net does not, so a filter does."""
    too_long = f"basic match 'meta(pkt_len gt {SMALL_MTU + ETHERNET_HEADER_BYTES})'"
    set_mtu = "ip link set eth0 mtu"
    with faults.run_around(guest, f"{set_mtu} {SMALL_MTU}", f"{set_mtu} {guest.config.mtu}"), \
            drop_received(guest, too_long):
        yield


@for_each(["initiator", "listener"])
def test_smaller_mtu_at_connection(lab: Lab, side: str) -> None:
    """Guest 1 connects, and then each host sends long datagrams."""
    driver1, driver2 = start_drivers(lab)
    guest = (driver1 if side == "initiator" else driver2).guest
    with attach_ingress_qdisc(lab, guest), lower_mtu(guest):
        for port, family in enumerate(FAMILIES, PORT):
            socket1 = open_receiver(driver1, family, port)
            socket2 = open_receiver(driver2, family, port)
            for sender, receiver in ((socket1, socket2), (socket2, socket1)):
                host = family.make_address(receiver.driver.guest.number)
                sender.deliver(host, 0, count=2, size=LONG_SIZE, port=port)
                receiver.expect_queued(0, 1)


@for_each(["sender", "receiver"])
def test_mtu_changes_under_a_stream(lab: Lab, side: str) -> None:
    """The rate limit keeps the stream running until the MTU has changed."""
    driver1, driver2 = start_drivers(lab)
    guest, host = (driver1 if side == "sender" else driver2).guest, IPV4.make_address(2)
    sender, receiver = Socket(driver1), open_receiver(driver2, IPV4)
    with attach_ingress_qdisc(lab, guest):
        sender.deliver(host, 0)
        set_tunables(driver1.guest, **{"classes/0/max_rate": 100_000 // lab.config.slowdown})
        sender.send(host, 1, count=20, size=LONG_SIZE)
        with lower_mtu(guest):
            set_tunables(driver1.guest, **{"classes/0/max_rate": 0})
            sender.expect_flush("ok")
        sender.deliver(host, 21, size=LONG_SIZE)
        receiver.expect_queued(*range(22))
