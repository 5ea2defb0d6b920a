# SPDX-License-Identifier: GPL-2.0
"""Loading and unloading the module."""

from rdlab import Guest, Lab
from rdlab.guest import LOAD

from . import traffic
from .traffic import PORT, SYSFS

AF_INET = 2


def expect_load_to_fail(guest: Guest, parameters: str) -> None:
    guest.run(f"if {LOAD} {parameters}; then exit 1; fi\n"
              f"test ! -e {SYSFS}; test ! -e /sys/kernel/debug/rdgram\n"
              "if grep -i rdgram /proc/modules /proc/net/protocols; then exit 1; fi")


def test_family_is_in_use_or_out_of_range(lab: Lab) -> None:
    guest = lab.guests[0]
    guest.unload_module()
    for family in (AF_INET, -1, 1000):
        expect_load_to_fail(guest, f"family={family}")
    guest.load_module()
    traffic.expect_transfer(lab)


def test_port_is_in_use(lab: Lab) -> None:
    guest = lab.guests[0]
    guest.unload_module()
    other_listener = guest.start(f"exec rping -s -a {guest.address4()} -p 918")
    guest.wait_until("rdma resource show cm_id | grep -q ':918 '")
    expect_load_to_fail(guest, "")
    traffic.stop(guest, other_listener)
    guest.load_module()
    traffic.expect_transfer(lab)


def test_other_family_and_port(lab: Lab) -> None:
    lab.reload_module("family=21 port=919")
    traffic.expect_transfer(lab)
    lab.guests[0].run("rdma resource show cm_id > /tmp/ids; grep -q ':919 ' /tmp/ids\n"
                      "if grep ':918 ' /tmp/ids; then exit 1; fi")


def test_open_socket_pins_the_module(lab: Lab) -> None:
    stream = traffic.Stream(lab, traffic.ENDLESS)
    lab.run("if rmmod rdgram; then exit 1; fi")
    stream.stop_and_verify()


def test_unload_drains_closed_sockets(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    receiver = traffic.start(guest2, f"-b {PORT} -n 10 receive")
    guest1.run(f"rdgram ping -c 1 -W {guest1.timeout} $LAB_PEER\n"
               f"build/selftests/traffic -n 10 abandon $LAB_PEER {PORT}; rmmod rdgram; {LOAD}")
    assert traffic.wait_for_result(guest2, receiver) == "done", receiver.output


def test_unload_does_not_wait_for_stopped_readers_or_dead_hosts(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    stopped_reader = traffic.start(guest2, f"-b {PORT} -w /never receive")
    guest1.run(f"echo 86400000 | tee {SYSFS}/linger_ms > {SYSFS}/peer_timeout_ms\n"
               f"build/selftests/traffic -n 2 -s 1000000 abandon $LAB_PEER {PORT}\n"
               f"build/selftests/traffic abandon 192.0.2.200 {PORT}\n"
               f"rmmod rdgram; {LOAD}")
    traffic.stop(guest2, stopped_reader)


def test_unload_notifies_peers(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    traffic.expect_transfer(lab)
    guest2.unload_module()
    guest1.wait_until(f"[ $(cat {SYSFS}/stats/live_conns) = 0 ]")
    guest2.load_module()
    traffic.expect_transfer(lab)
