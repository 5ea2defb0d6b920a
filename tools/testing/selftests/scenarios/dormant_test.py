# SPDX-License-Identifier: GPL-2.0
"""Outages longer than the module's timers: both ends keep the association until both close it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rdlab import Guest, Lab

from . import faults
from .ingress import attach_ingress_qdisc, drop_received
from .sockets import (FAMILIES, IPV4, IPV6, NATIVE, ONE_DAY_MS, RDS, Driver, Socket, open_member,
                      open_receiver, open_watcher, start_drivers)
from .traffic import PORT, read_counter, set_tunables, wait_for_counter

SHORT_TIMERS = {"peer_timeout_ms": 200, "idle_ms": 200, "dead_ms": 200}
DEFAULT_TIMERS = {"peer_timeout_ms": 60000, "idle_ms": 60000, "dead_ms": 3000}


def wait_past_timers(lab: Lab) -> None:
    """No counter shows that state was kept, so this sleeps for several times SHORT_TIMERS."""
    time.sleep(2 * lab.config.slowdown)


@contextmanager
def disconnect_with_short_timers(lab: Lab) -> Iterator[None]:
    """Shorten the timers only during the outage, so that a slow reconnect cannot exceed them."""
    with faults.carrier_loss(lab.guests[0], 0):
        set_tunables(lab, **SHORT_TIMERS)
        yield
        set_tunables(lab, **DEFAULT_TIMERS)


def expect_no_restart(lab: Lab) -> None:
    assert [read_counter(guest, "peer_resets") for guest in lab.guests] == [0, 0]


def reload_module(guest: Guest) -> Driver:
    guest.unload_module()
    guest.load_module()
    return Driver(guest)


def test_outage_within_the_socket_timeout_loses_nothing(lab: Lab) -> None:
    """The receiver has nothing to send and no watch, so only the sender relies on its state."""
    driver1, driver2 = start_drivers(lab)
    flows: list[tuple[Socket, Socket, str, int]] = []
    for family in FAMILIES:
        for protocol in (NATIVE, RDS):
            host, port = family.make_address(2), PORT + len(flows)
            sender = Socket(driver1, protocol=protocol)
            receiver = open_receiver(driver2, family, port)
            if protocol == NATIVE:
                sender.set_timeouts(ONE_DAY_MS)
            sender.deliver(host, 0, port=port)
            flows.append((sender, receiver, host, port))
    watcher = open_watcher(driver1, IPV4.make_address(2))
    with disconnect_with_short_timers(lab):
        for sender, _, host, port in flows:
            sender.send(host, 1, count=5, port=port)
        wait_past_timers(lab)
        watcher.expect_events("down")
    for sender, receiver, host, port in flows:
        sender.deliver(host, 6, port=port)
        receiver.expect_queued(*range(7))
    watcher.expect_events("up")
    expect_no_restart(lab)


def test_unacknowledged_datagram_is_delivered_once(lab: Lab) -> None:
    """The datagram arrives, but acknowledgements are lost for longer than the receiver's timers."""
    driver1, driver2 = start_drivers(lab)
    host = IPV4.make_address(2)
    sender, receiver = Socket(driver1), open_receiver(driver2, IPV4)
    sender.set_timeouts(ONE_DAY_MS)
    sender.deliver(host, 0)
    with faults.blackhole(driver2.guest, 0):
        sender.send(host, 1)
        set_tunables(driver2.guest, **SHORT_TIMERS)
        wait_past_timers(lab)
        set_tunables(driver2.guest, **DEFAULT_TIMERS)
    sender.deliver(host, 2)
    receiver.expect_queued(0, 1, 2)


def test_restart_loses_only_what_an_rds_socket_had_transmitted(lab: Lab) -> None:
    """A native socket also fails the untransmitted datagrams, so that no gap goes unreported."""
    driver1, driver2 = start_drivers(lab)
    host = IPV6.make_address(2)
    senders = {PORT: Socket(driver1, protocol=RDS), PORT + 1: Socket(driver1)}
    for port, sender in senders.items():
        open_receiver(driver2, IPV6, port).shrink_receive_buffer()
        sender.deliver(host, 0, size=16384, port=port)
        # The queue is full, so the first fragment of this datagram is
        # transmitted and never acknowledged.
        sender.send(host, 1, size=65536, port=port)
    watcher = open_watcher(driver1, host)
    with faults.carrier_loss(driver2.guest, 0):
        driver2 = reload_module(driver2.guest)
        receivers = [open_receiver(driver2, IPV6, port) for port in senders]
        watcher.expect_events("down")
        for port, sender in senders.items():
            sender.send(host, 2, count=3, port=port)
    for sender in senders.values():
        sender.expect_flush("ECONNRESET")
        sender.expect_flush("ok")
    receivers[0].expect_queued(2, 3, 4)
    receivers[1].expect_queued()


def test_dormant_associations_are_capped(lab: Lab) -> None:
    """Guest 2 keeps max_peers / 2 dormant associations, and discards the oldest."""
    driver1, driver2 = start_drivers(lab)
    host, sources = IPV4.make_address(2), [IPV4.make_address(number) for number in (11, 12, 13)]
    with faults.run_around(driver1.guest, "\n".join(map(IPV4.format_add, sources)),
                           "\n".join(map(IPV4.format_delete, sources))), \
            attach_ingress_qdisc(lab, driver2.guest):
        receiver = open_receiver(driver2, IPV4)
        senders = [Socket(driver1, source) for source in sources]
        for sender in senders:
            sender.deliver(host, 0)
        # The watches keep guest 1 from closing the idle associations.
        watchers = [Socket(driver1, source) for source in sources]
        for watcher in watchers:
            watcher.call("watch", host)
        with drop_received(driver2.guest, f"protocol ip u32 match ip src {sources[0]}"):
            set_tunables(driver2.guest, max_peers=4, **SHORT_TIMERS)
            wait_past_timers(lab)
            with drop_received(driver2.guest, f"protocol ip u32 match ip src {sources[1]}/31", 2):
                wait_past_timers(lab)
                wait_for_counter(driver2.guest, "live_peers", "-le 2")
                assert read_counter(driver2.guest, "live_peers") == 2
                set_tunables(driver2.guest, max_peers=4096, **DEFAULT_TIMERS)
        watchers[0].wait_for_event("restarted")
        for sender in senders:
            sender.deliver(host, 1)
        receiver.expect_queued(0, 0, 0, 1, 1, 1)
        assert read_counter(driver1.guest, "peer_resets") == 1


def test_member_receives_everything_after_an_outage(lab: Lab) -> None:
    """The source has no flow to the member's host while its timers expire."""
    driver1, driver2 = start_drivers(lab)
    members = {family: open_member(driver2, family, family.make_address(1)) for family in FAMILIES}
    publishers = {family: Socket(driver1) for family in FAMILIES}
    set_tunables(driver1.guest, idle_ms=SHORT_TIMERS["idle_ms"])
    wait_for_counter(driver1.guest, "live_flows", "= 0")
    with disconnect_with_short_timers(lab):
        wait_past_timers(lab)
        for family, publisher in publishers.items():
            publisher.set_timeouts(ONE_DAY_MS)
            publisher.send(family.group, 0, count=3)
    for family, publisher in publishers.items():
        publisher.deliver(family.group, 3)
        assert members[family].receive(4) == [0, 1, 2, 3]
    expect_no_restart(lab)


def test_member_dropped_during_an_outage_gets_etimedout(lab: Lab) -> None:
    """The outage continues past the timers after the source has dropped the member's host."""
    driver1, driver2 = start_drivers(lab)
    members = {family: open_member(driver2, family, family.make_address(1)) for family in FAMILIES}
    with disconnect_with_short_timers(lab):
        for family in FAMILIES:
            publisher = Socket(driver1)
            publisher.send(family.group, 0)
            publisher.expect_flush("EHOSTUNREACH")
            publisher.call("close")
        wait_past_timers(lab)
    for family, member in members.items():
        member.wait_for_error()
        publisher = Socket(driver1)
        publisher.deliver(family.group, 1)
        member.expect_queued("ETIMEDOUT")
        member.call("join", family.make_address(1), PORT)
        publisher.deliver(family.group, 2)
        assert member.receive() == [2]
