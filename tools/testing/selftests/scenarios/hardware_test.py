# SPDX-License-Identifier: GPL-2.0
"""The module on devices and hosts with the limits of real ones, on the emulated adapter."""

from rdlab import Lab

from . import faults, traffic
from .adapter_test import enable_profile
from .listener_test import has_listener
from .marks import only_with
from .rails import SPARE_RAIL
from .remote_test import run_permission_cases
from .traffic import read_counter, set_tunables

SHORT_FRAME_BYTES = 32 << 10
# Four receive buffers and one send buffer.
MIN_RING_BYTES = 5 * SHORT_FRAME_BYTES


def expect_no_connection_errors(lab: Lab) -> None:
    assert [read_counter(guest, "conn_errors") for guest in lab.guests] == [0, 0]


@only_with(driver="roce")
def test_device_that_refuses_wildcard_and_ipv6_listeners(lab: Lab) -> None:
    """It is added after the module is loaded, and is then present during a load."""
    guest1 = lab.guests[0]
    with enable_profile(guest1, "iwarp_listener"):
        guest1.add_device(SPARE_RAIL)
    guest1.wait_until(has_listener(guest1.address4(SPARE_RAIL)))
    lab.reload_module()
    guest1.run(has_listener(guest1.address4(SPARE_RAIL)))
    traffic.expect_transfer(lab)
    guest1.remove_device(SPARE_RAIL)
    guest1.wait_until(has_listener("0.0.0.0"))


@only_with(has_adapter=True)
def test_device_without_local_invalidation(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    server = guest2.start("exec rdgram bench --server")
    guest2.wait_until("ss -Hltn | grep -q .")
    with enable_profile(guest1, "no_local_inv"):
        guest1.run("rdgram bench -T rdgram -w read,write -s 64k -r 1 -t 0.2 $LAB_PEER")
        expect_no_connection_errors(lab)
        traffic.stop(guest2, server)
        run_permission_cases(lab)


@only_with(has_adapter=True)
def test_device_that_grants_more_inline_data_than_it_posts(lab: Lab) -> None:
    with enable_profile(lab.guests[0], "short_inline"), \
            enable_profile(lab.guests[1], "short_inline"):
        for size in (64, 50, 20):
            traffic.Stream(lab, f"-n 1 -s {size}").expect_complete()
        expect_no_connection_errors(lab)


@only_with(has_adapter=True)
def test_device_with_three_gather_entries(lab: Lab) -> None:
    for guest in lab.guests:
        with enable_profile(guest, "three_sges"):
            guest.remove_device()
            guest.add_device()
    with enable_profile(lab.guests[0], "three_sges"), enable_profile(lab.guests[1], "three_sges"):
        traffic.Stream(lab, "-n 20 -s 300000").expect_complete()
        run_permission_cases(lab)
    for guest in lab.guests:
        guest.remove_device()
        guest.add_device()


@only_with(has_adapter=True)
def test_device_that_finishes_a_read_late(lab: Lab) -> None:
    """A READ's memory is unmapped before its QP is destroyed, so it must be over by then."""
    assert lab.adapter
    guest1, guest2 = lab.guests
    set_tunables(lab, heartbeat_ms=1000 * lab.config.slowdown)
    guest2.start("exec rdgram bench --server")
    guest2.wait_until("ss -Hltn | grep -q .")
    with enable_profile(guest2, "late_read"), faults.apply_netem(guest2, "delay 100ms"):
        guest1.start("exec rdgram bench -T rdgram -w write -s 64k -r 1 -t 600 $LAB_PEER")
        while lab.adapter.log.read_text().count("has a late READ") < 2:
            served_bytes = read_counter(guest2, "served_bytes")
            traffic.wait_for_counter(guest2, "served_bytes", f"-gt {served_bytes}")
            guest2.run(faults.RESET)
        lab.reload_module()
    assert "destroyed before its late READ" not in lab.adapter.log.read_text()


@only_with(kernel="debug")
def test_rings_grow_in_fragmented_memory(lab: Lab) -> None:
    """The delay makes the stream need more frames in flight than the minimum rings allow."""
    guest1, guest2 = lab.guests
    set_tunables(lab, heartbeat_ms=1000 * lab.config.slowdown)
    with faults.fragmented_memory(guest1), faults.fragmented_memory(guest2), \
            faults.apply_netem(guest1, "delay 100ms"):
        stream = traffic.Stream(lab, "-n 100000000 -s 30000")
        for guest in lab.guests:
            traffic.wait_for_counter(guest, "live_ring_bytes", f"-gt {2 * MIN_RING_BYTES}")
        stream.stop_and_verify()


@only_with(has_adapter=True, kernel_arguments="swiotlb=force")
def test_rings_leave_most_bounce_buffers_free(lab: Lab) -> None:
    """With these settings and a long round trip, the rings would take 40 MiB."""
    guest1, guest2 = lab.guests
    set_tunables(lab, receive_frames=1024, inflight_frames=256, heartbeat_ms=1000,
                 sndbuf_bytes="64M", rcvbuf_bytes="64M")
    with faults.apply_netem(guest1, "delay 100ms"):
        traffic.Stream(lab, "-n 100 -s 1000000").expect_complete()
        ring_bytes = read_counter(guest2, "live_ring_bytes")
    assert 4 << 20 <= ring_bytes <= (8 << 20) + MIN_RING_BYTES, ring_bytes


@only_with(has_adapter=True, kernel_arguments="swiotlb=force")
def test_large_operations_through_bounce_buffers(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    server = guest2.start("exec rdgram bench --server")
    guest2.wait_until("ss -Hltn | grep -q .")
    guest1.run("rdgram bench -T rdgram -w read,write -s 1m -r 1 -t 0.2 $LAB_PEER")
    traffic.stop(guest2, server)
