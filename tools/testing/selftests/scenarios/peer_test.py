# SPDX-License-Identifier: GPL-2.0
"""Peers that restart, stop responding or become idle, and the RDGRAM_WATCH events for them."""

from rdlab import Guest, Lab

from . import traffic
from .marks import for_each
from .inspection import Monitor
from .traffic import ENDLESS, PORT, read_counter, set_tunables, wait_for_counter


class Watcher:
    """A watch on guest 2 from guest 1. A slow first connection may give an initial "down"."""

    def __init__(self, lab: Lab) -> None:
        self.guest = lab.guests[0]
        self.job = traffic.start(self.guest, "watch $LAB_PEER 0")
        self.job.wait_for_output("up", self.guest.timeout)
        self.expected_events = self.job.output.split()

    def expect(self, *events: str) -> None:
        self.expected_events += events
        self.job.wait_for(lambda: len(self.job.output.split()) >= len(self.expected_events),
                          self.guest.timeout)
        assert self.job.output.split() == self.expected_events, \
            (self.job.output, self.expected_events)


def test_watcher_reports_pause_and_resume(lab: Lab) -> None:
    guest2 = lab.guests[1]
    watcher = Watcher(lab)
    guest2.pause()
    watcher.expect("down")
    guest2.resume()
    watcher.expect("up")


def test_watcher_reports_unload_and_load(lab: Lab) -> None:
    guest2 = lab.guests[1]
    watcher = Watcher(lab)
    guest2.unload_module()
    watcher.expect("down")
    guest2.load_module()
    watcher.expect("up")


def test_watcher_and_sender_report_a_reboot(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    monitor = Monitor(guest1)
    watcher = Watcher(lab)
    stream = traffic.Stream(lab, ENDLESS, "-t 86400000")
    stream.wait_until_flowing()
    guest2.reboot()
    watcher.expect("down", "restarted", "up")
    for event in ("conn-up", "conn-silent", "peer-down", "peer-restarted"):
        monitor.expect(event, remote=guest2.address4())
    assert traffic.wait_for_result(guest1, stream.sender) == "ECONNRESET", stream.sender.output
    traffic.expect_transfer(lab)


def reload_module(guest: Guest) -> None:
    guest.unload_module()
    guest.load_module()


def test_receiver_reloads_in_mid_stream(lab: Lab) -> None:
    """The error depends on whether the socket's close or the unload reaches the sender first."""
    guest1, guest2 = lab.guests
    stream = traffic.Stream(lab, ENDLESS)
    stream.wait_until_flowing()
    reload_module(guest2)
    assert traffic.wait_for_result(guest1, stream.sender) in ("ECONNREFUSED", "ECONNRESET")
    traffic.expect_transfer(lab)


def test_sender_reloads_in_mid_stream(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    stream = traffic.Stream(lab, "-n 100000000 -s 300000")
    wait_for_counter(guest2, "rx_datagrams", "-gt 3")
    reload_module(guest1)
    wait_for_counter(guest2, "live_buffers", "= 0")
    assert stream.receiver.status is None, stream.receiver.output
    traffic.stop(guest2, stream.receiver)
    traffic.expect_transfer(lab)


@for_each([0, 1])
def test_reload_while_disconnected(lab: Lab, index: int) -> None:
    """Guest 1 connects first, so index selects whether the restarted host is the initiator."""
    restarted, other = lab.guests[index], lab.guests[1 - index]
    traffic.expect_transfer(lab)
    restarted.set_link(0, up=False)
    reload_module(restarted)
    restarted.set_link(0, up=True)
    wait_for_counter(other, "live_conns", "= 0")
    traffic.expect_transfer(lab)
    assert read_counter(other, "peer_resets") == 1


def wait_until_reclaimed(guest: Guest) -> None:
    for name in ("live_peers", "live_conns", "live_flows", "live_ring_bytes"):
        wait_for_counter(guest, name, "= 0")


def test_idle_peer_is_reclaimed_at_both_ends(lab: Lab) -> None:
    set_tunables(lab.guests[0], idle_ms=100)
    for _ in range(2):
        traffic.expect_transfer(lab)
        for guest in lab.guests:
            wait_until_reclaimed(guest)
    assert [read_counter(guest, "peer_resets") for guest in lab.guests] == [0, 0]


def test_watched_peer_is_kept_until_the_watch_ends(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    watcher = Watcher(lab)
    connects = read_counter(guest2, "connects")
    set_tunables(lab, idle_ms=100)
    wait_for_counter(guest2, "rx_frames", f"-gt {read_counter(guest2, 'rx_frames') + 10}")
    watcher.expect()
    assert read_counter(guest2, "connects") == connects
    traffic.stop(guest1, watcher.job)
    wait_until_reclaimed(guest2)


def test_reclaim_races_with_new_traffic(lab: Lab) -> None:
    """Each datagram has a socket of its own, and the pauses straddle idle_ms."""
    guest1, guest2 = lab.guests
    pauses_ms = range(40, 180, 5 * lab.config.slowdown)
    set_tunables(lab, idle_ms=100)
    receiver = traffic.start(guest2, f"-b {PORT} -n {len(pauses_ms)} receive")
    guest1.run("\n".join(f"build/selftests/traffic -f {number} send $LAB_PEER {PORT}\n"
                         f"/lab/busybox usleep {pause}000"
                         for number, pause in enumerate(pauses_ms)))
    assert traffic.wait_for_result(guest2, receiver) == "done", receiver.output


def test_unresponsive_idle_peer_is_dormant_until_it_returns(lab: Lab) -> None:
    """Only the association is kept. Once a probe reaches the peer, both ends close it."""
    guest1, guest2 = lab.guests
    traffic.expect_transfer(lab)
    guest2.pause()
    set_tunables(guest1, idle_ms=500, peer_timeout_ms=500, dead_ms=500)
    for name in ("live_flows", "live_conns", "live_ring_bytes"):
        wait_for_counter(guest1, name, "= 0")
    wait_for_counter(guest1, "dials", f"-gt {read_counter(guest1, 'dials')}")
    assert read_counter(guest1, "live_peers") == 1
    guest2.resume()
    for guest in lab.guests:
        wait_until_reclaimed(guest)
    assert [read_counter(guest, "peer_resets") for guest in lab.guests] == [0, 0]
    set_tunables(guest1, peer_timeout_ms=60000, dead_ms=3000)
    traffic.expect_transfer(lab)
