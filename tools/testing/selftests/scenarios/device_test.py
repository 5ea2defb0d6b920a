# SPDX-License-Identifier: GPL-2.0
"""RDMA devices that are added and removed while the module is loaded."""

from rdlab import Lab

from . import traffic


def test_device_appears_after_loading(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    for guest in lab.guests:
        guest.remove_device()
    lab.reload_module()
    assert traffic.send(guest1, guest2.address4()) == "ENETUNREACH"
    assert traffic.send(guest1, guest1.address4()) == "ECONNREFUSED"
    for guest in lab.guests:
        guest.add_device()
    traffic.expect_transfer(lab)


def test_stream_survives_device_removal_at_either_end(lab: Lab) -> None:
    stream = traffic.Stream(lab, traffic.ENDLESS)
    for guest in lab.guests:
        stream.wait_until_flowing()
        guest.remove_device()
        guest.add_device()
    stream.stop_and_verify()
