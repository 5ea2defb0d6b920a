# SPDX-License-Identifier: GPL-2.0
"""Races in connection setup and teardown, and large numbers of connection attempts."""

import time

from rdlab import Lab

from . import faults, traffic
from .duplex import Duplex
from .traffic import PORT, read_counter, set_tunables, wait_for_counter

DEAD_PEER_COUNT = 200


def test_both_sides_connect_while_being_reset(lab: Lab) -> None:
    """The guests reset at different intervals, so resets occur at every stage of the handshake."""
    duplex = Duplex(lab)
    duplex.wait_until_flowing()
    lab.run(f"for i in $(seq 40); do {faults.RESET}\n"
            "/lab/busybox usleep $(((i * LAB_GUEST * 7 % 40) * 2000 * LAB_SLOWDOWN)); done")
    duplex.wait_until_flowing()
    duplex.finish()
    for guest in lab.guests:
        assert read_counter(guest, "connects") > 3 and read_counter(guest, "peer_resets") == 0
        wait_for_counter(guest, "live_conns", "= 1")


def test_carrier_loss_during_the_handshake(lab: Lab) -> None:
    """With a 50 ms one-way delay, carrier is lost before and after each handshake message."""
    guest1, guest2 = lab.guests
    delays_ms = range(25, 250, 50)
    receiver = traffic.start(guest2, f"-b {PORT} -n {len(delays_ms)} receive")
    with faults.apply_netem(lab, "delay 50ms"):
        for number, delay_ms in enumerate(delays_ms):
            lab.run(faults.RESET)
            signal_path = lab.config.directory / f"connect-{number}"
            sender = traffic.start(
                guest1, f"-f {number} -w /run/lab/{signal_path.name} send $LAB_PEER {PORT}")
            signal_path.touch()
            time.sleep(delay_ms / 1000)
            with faults.carrier_loss(lab.guests[number % 2], 0):
                time.sleep(0.3)
            assert traffic.wait_for_result(guest1, sender) == "done", sender.output
    assert traffic.wait_for_result(guest2, receiver) == "done", receiver.output


def test_attempts_to_dead_peers_are_rate_limited_and_isolated(lab: Lab) -> None:
    guest1 = lab.guests[0]
    count = DEAD_PEER_COUNT // lab.config.slowdown
    traffic.expect_transfer(lab)
    start = time.monotonic()
    traffic.start(guest1, f"-n {count} scatter 2001:db8::1000 {PORT}")
    wait_for_counter(guest1, "dials", f"-gt {3 * count}")
    traffic.expect_transfer(lab)
    guest1.run(f"rdgram ping -c 50 -i 0 -W {guest1.timeout} $LAB_PEER")
    assert read_counter(guest1, "dials") < count * (2 + 2 * (time.monotonic() - start))
    # A user has at most 32 concurrent attempts, and each to an absent host takes over 0.4 s.
    assert read_counter(guest1, "dials") < 32 * (2 + (time.monotonic() - start) / 0.4)
    assert read_counter(guest1, "connects") == 1


def test_close_while_saturated_with_minimum_credit(lab: Lab) -> None:
    set_tunables(lab, frame_bytes="1k", receive_frames=4, inflight_frames=1, eager_frames=1,
                 ring_bytes=0)
    duplex = Duplex(lab, flows=8, buffer="4k")
    for _ in range(3):
        duplex.wait_until_flowing()
    for endpoint in duplex.endpoints:
        endpoint.job.kill()
    for guest in lab.guests:
        for name in ("live_sockets", "live_buffers"):
            wait_for_counter(guest, name, "= 0")
        assert read_counter(guest, "linger_discards") == 0
    traffic.expect_transfer(lab)
