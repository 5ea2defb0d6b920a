# SPDX-License-Identifier: GPL-2.0
"""Packet loss, link failures and unresponsive hosts, on one rail."""

from rdlab import Lab

from . import traffic
from .faults import RESET, admin_down, apply_netem, run_around
from .marks import for_each
from .traffic import ENDLESS, PORT, SYSFS


def test_simultaneous_first_connects(lab: Lab) -> None:
    """The delay makes the two requests cross on the wire."""
    lab.run("/lab/busybox ping -c 1 $LAB_PEER; /lab/busybox ping -c 1 $LAB_PEER6")
    with apply_netem(lab, "delay 150ms"):
        for port, peer in enumerate(("$LAB_PEER", "$LAB_PEER6"), PORT):
            signal_name = f"go-{port}"
            arguments = f"-b {port} -n 20 -w /run/lab/{signal_name} exchange {peer} {port}"
            jobs = [traffic.start(guest, arguments) for guest in lab.guests]
            (lab.config.directory / signal_name).touch()
            lab.wait(jobs)
    for guest in lab.guests:
        guest.wait_until(f"[ $(cat {SYSFS}/stats/live_conns) -le 2 ]")


def test_stream_survives_packet_loss(lab: Lab) -> None:
    with apply_netem(lab, "loss 2%"):
        traffic.Stream(lab, "-n 150 -s 8000").expect_complete()


def test_stream_survives_carrier_loss(lab: Lab) -> None:
    guest1 = lab.guests[0]
    stream = traffic.Stream(lab, ENDLESS)
    stream.wait_until_flowing()
    guest1.set_link(0, up=False)
    traffic.expect_outage(lab)
    guest1.set_link(0, up=True)
    stream.stop_and_verify()


@for_each(["unreachable default", "default via 198.51.100.2"])
def test_stream_survives_its_interface_going_down(lab: Lab, route: str) -> None:
    """The peer's subnet is no longer attached during the outage, which must not give EACCES."""
    guest1 = lab.guests[0]
    stream = traffic.Stream(lab, ENDLESS)
    stream.wait_until_flowing()
    with run_around(guest1, f"ip route add {route}", f"ip route delete {route}"), \
            admin_down(guest1, 0):
        guest1.run(RESET)
        traffic.wait_for_counter(guest1, "dials", "-gt 4")
    stream.stop_and_verify()


def test_dead_host_gives_ehostunreach(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    stream = traffic.Stream(lab, ENDLESS, f"-t {2000 * lab.config.slowdown}")
    stream.wait_until_flowing()
    guest2.pause()
    assert traffic.wait_for_result(guest1, stream.sender) == "EHOSTUNREACH", stream.sender.output
    guest2.resume()
    assert stream.receiver.status is None, stream.receiver.output
    traffic.stop(guest2, stream.receiver)
    traffic.expect_transfer(lab)


def test_stopped_reader_times_out_only_when_its_host_dies(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    timeout = f"-t {1500 * lab.config.slowdown}"
    stopped_reader = traffic.start(guest2, f"-b {PORT} -w /never receive")
    sender = traffic.start(guest1, f"{timeout} {ENDLESS} send $LAB_PEER {PORT}")
    assert traffic.send(guest1, "192.0.2.200", f"-t {2500 * lab.config.slowdown}") == "EHOSTUNREACH"
    assert sender.status is None, sender.output
    guest2.pause()
    assert traffic.wait_for_result(guest1, sender) == "EHOSTUNREACH", sender.output
    guest2.resume()
    traffic.stop(guest2, stopped_reader)
