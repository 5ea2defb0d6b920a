# SPDX-License-Identifier: GPL-2.0
"""Addresses that are deleted, replaced, or moved to and from the sender's own host."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rdlab import Guest, Lab

from . import faults
from .marks import for_each, only_with
from .rails import two_subnets
from .service import expect_new_owner, serve_address
from .sockets import (FAMILIES, IPV4, IPV6, Family, Socket, open_member, open_receiver,
                      open_watcher, start_drivers)
from .traffic import PORT, read_counter, wait_for_counter


@for_each(FAMILIES)
def test_address_moves_to_the_sender_and_back(lab: Lab, family: Family) -> None:
    driver1, driver2 = start_drivers(lab)
    with serve_address(lab, family, driver2.guest) as service:
        local, remote = open_receiver(driver1, family), open_receiver(driver2, family)
        senders = [Socket(driver1), Socket(driver1, family.make_address(1))]
        for sender in senders:
            sender.deliver(service.host, 0)
        remote.expect_queued(0, 0)
        for new_receiver, old_receiver in ((local, remote), (remote, local)):
            service.move(new_receiver.driver.guest)
            for sender in senders:
                expect_new_owner(sender, service.host, new_receiver, old_receiver)


def test_queued_datagrams_follow_the_address_to_the_sender(lab: Lab) -> None:
    driver1, driver2 = start_drivers(lab)
    with serve_address(lab, IPV6, driver2.guest) as service:
        local, remote = open_receiver(driver1, IPV6), open_receiver(driver2, IPV6)
        sender, watcher = Socket(driver1), open_watcher(driver1, service.host)
        sender.deliver(service.host, 0)
        service.remove()
        watcher.expect_events("down")
        sender.send(service.host, 1, count=3)
        service.add(driver1.guest)
        sender.expect_flush("ok")
        local.expect_queued(1, 2, 3)
        remote.expect_queued(0)
        watcher.wait_for_event("up")


def test_queued_datagrams_follow_the_address_from_the_sender(lab: Lab) -> None:
    """The datagrams wait for space in the local receive queue, so none is partly sent."""
    driver1, driver2 = start_drivers(lab)
    with serve_address(lab, IPV4, driver1.guest) as service:
        local, remote = open_receiver(driver1, IPV4), open_receiver(driver2, IPV4)
        local.shrink_receive_buffer()
        sender, watcher = Socket(driver1), open_watcher(driver1, service.host)
        sender.deliver(service.host, 0, size=16384)
        sender.send(service.host, 1, count=3, size=16384)
        service.remove()
        watcher.wait_for_event("down")
        local.expect_queued(0)
        service.add(driver2.guest)
        sender.expect_flush("ok")
        remote.expect_queued(1, 2, 3)
        local.expect_queued()
        watcher.wait_for_event("up")


@for_each(FAMILIES)
def test_deleted_address_is_not_served_and_may_return(lab: Lab, family: Family) -> None:
    driver1, driver2 = start_drivers(lab)
    with two_subnets(lab), serve_address(lab, family, driver2.guest) as service:
        sender, receiver = Socket(driver1), open_receiver(driver2, family)
        watcher = open_watcher(driver1, service.host)
        sender.deliver(service.host, 0)
        wait_for_counter(driver1.guest, "connects", "-ge 2")
        service.remove()
        sender.send(service.host, 1, count=3)
        watcher.expect_events("down")
        receiver.expect_queued(0)
        service.add(driver2.guest)
        sender.deliver(service.host, 4)
        receiver.expect_queued(1, 2, 3, 4)
        watcher.expect_events("up")


@contextmanager
def set_down_and_flush(guest: Guest, rail: int) -> Iterator[None]:
    """Set the interface down with Linux's default behaviour, which deletes its IPv6 addresses."""
    guest.run(f"echo 0 > /proc/sys/net/ipv6/conf/eth{rail}/keep_addr_on_down")
    with faults.admin_down(guest, rail):
        yield
    guest.run(f"ip address flush dev eth{rail}\n{guest.address_script(rail)}")


@contextmanager
def remove_interface(guest: Guest, rail: int) -> Iterator[None]:
    """Unregister the interface from this namespace by moving it to another."""
    guest.run(f"ip netns add removed; ip link set eth{rail} netns removed")
    yield
    guest.run(f"""ip -n removed link set eth{rail} netns 1; ip netns delete removed
        {guest.remove_device_command(rail)} || :
        {guest.address_script(rail)}
        {guest.add_device_command(rail)}""")


PORT_LOSSES: dict[faults.Fault, Family] = {set_down_and_flush: IPV6, remove_interface: IPV4}


@only_with(driver="rxe")
@for_each(PORT_LOSSES)
def test_address_that_goes_with_its_interface_is_a_lost_port(lab: Lab, fault: faults.Fault) -> None:
    family, (driver1, driver2) = PORT_LOSSES[fault], start_drivers(lab)
    hosts = [family.make_address(number) for number in (1, 2)]
    with two_subnets(lab):
        socket1, socket2 = open_receiver(driver1, family), open_receiver(driver2, family)
        socket1.deliver(hosts[1], 0)
        wait_for_counter(driver1.guest, "connects", "-ge 2")
        with fault(driver2.guest, 0):
            socket1.deliver(hosts[1], 1, count=2)
            socket2.deliver(hosts[0], 3)
            socket2.expect_queued(0, 1, 2)
            socket1.expect_queued(3)
            socket1.expect_source(hosts[1])
    assert read_counter(driver1.guest, "peer_resets") == 0


@for_each(FAMILIES)
def test_wildcard_sockets_follow_a_replaced_address(lab: Lab, family: Family) -> None:
    driver1, driver2 = start_drivers(lab)
    old, new, host = (family.make_address(number) for number in (1, 11, 2))
    sender, receiver = Socket(driver1), open_receiver(driver2, family)
    sender.deliver(host, 0)
    receiver.expect_queued(0)
    receiver.expect_source(old)
    with faults.run_around(driver1.guest, f"{family.format_delete(old)}; {family.format_add(new)}",
                           f"{family.format_delete(new)}; {family.format_add(old)}"):
        for sequence, socket in enumerate((Socket(driver1), sender), 1):
            socket.deliver(host, sequence)
            receiver.expect_queued(sequence)
            receiver.expect_source(new)


@for_each(FAMILIES)
def test_wildcard_socket_follows_a_new_route(lab: Lab, family: Family) -> None:
    driver1, driver2 = start_drivers(lab)
    host = family.make_address(2)
    with serve_address(lab, family, driver1.guest) as service:
        sender, receiver = Socket(driver1), open_receiver(driver2, family)
        sender.deliver(host, 0)
        receiver.expect_queued(0)
        receiver.expect_source(family.make_address(1))
        route = f"{host} dev eth0 src {service.host}"
        with faults.run_around(driver1.guest, f"ip route add {route}", f"ip route delete {route}"):
            # A route is looked up again after 100 ms.
            time.sleep(0.2 * lab.config.slowdown)
            sender.deliver(host, 1)
            receiver.expect_queued(1)
            receiver.expect_source(service.host)


def test_member_is_dropped_when_its_source_moves(lab: Lab) -> None:
    """The source address moves to the member's host and, after a new join, back again."""
    driver1, driver2 = start_drivers(lab)
    with serve_address(lab, IPV4, driver2.guest) as service:
        member = open_member(driver1, IPV4, service.host)
        for owner in (driver1, driver2):
            service.move(owner.guest)
            member.wait_for_error()
            member.expect_queued("ETIMEDOUT")
            member.call("join", service.host, PORT)
            Socket(owner, service.host).deliver(IPV4.group, 0)
            assert member.receive() == [0]


def test_member_is_dropped_when_its_own_address_is_replaced(lab: Lab) -> None:
    """The new address becomes usable only after duplicate address detection."""
    driver1, driver2 = start_drivers(lab)
    old, new, source = (IPV6.make_address(number) for number in (1, 11, 2))
    member = open_member(driver1, IPV6, source)
    accept_dad = "/proc/sys/net/ipv6/conf/eth0/accept_dad"
    replace = f"echo 1 > {accept_dad}; {IPV6.format_delete(old)}; ip address add {new}/64 dev eth0"
    restore = f"echo 0 > {accept_dad}; {IPV6.format_delete(new)}; {IPV6.format_add(old)}"
    with faults.run_around(driver1.guest, replace, restore):
        member.wait_for_error()
        member.expect_queued("ETIMEDOUT")
        member.call("join", source, PORT)
        Socket(driver2).send(IPV6.group, 0)
        assert member.receive() == [0]
