# SPDX-License-Identifier: GPL-2.0
"""Network namespaces that own the spare rail."""

from rdlab import Guest, Lab

from . import traffic
from .marks import only_with
from .rails import SPARE_RAIL
from .traffic import PORT, read_counter, set_tunables, wait_for_counter

IN_NAMESPACE = "nsenter --net=/run/netns/inner"
ABSENT_HOST = "198.51.100.200"


def create_namespace(guest: Guest) -> None:
    guest.run(f"ip netns add inner; ip link set eth{SPARE_RAIL} netns inner\n"
              f"{IN_NAMESPACE} sh -e << 'EOF'\nip link set lo up\n"
              f"{guest.address_script(SPARE_RAIL)}\n"
              f"{guest.add_device_command(SPARE_RAIL)}\nEOF")


def wait_for_namespace_exit(guest: Guest) -> None:
    """Wait for the spare interface to return to the initial namespace, and reconfigure it."""
    guest.wait_until(f"[ -e /sys/class/net/eth{SPARE_RAIL} ]")
    guest.run(f"{guest.remove_device_command(SPARE_RAIL)} || :\n{guest.address_script(SPARE_RAIL)}")


def delete_namespace_while_connecting(guest: Guest) -> None:
    create_namespace(guest)
    guest.run(f"{IN_NAMESPACE} build/selftests/traffic abandon {ABSENT_HOST} {PORT}; "
              "ip netns delete inner")
    wait_for_counter(guest, "dials", "-gt 1")


@only_with(can_move_rail=True)
def test_deleted_while_retrying_an_absent_peer(lab: Lab) -> None:
    guest1 = lab.guests[0]
    set_tunables(guest1, linger_ms=3000)
    delete_namespace_while_connecting(guest1)
    wait_for_namespace_exit(guest1)
    assert read_counter(guest1, "linger_discards") == 1
    wait_for_counter(guest1, "live_peers", "= 0")
    traffic.expect_transfer(lab)


@only_with(can_move_rail=True)
def test_unload_releases_a_deleted_namespace(lab: Lab) -> None:
    guest1 = lab.guests[0]
    set_tunables(guest1, linger_ms=86400000, peer_timeout_ms=86400000)
    delete_namespace_while_connecting(guest1)
    guest1.unload_module()
    wait_for_namespace_exit(guest1)


# Earlier kernels' rxe, and any siw, transmit from the initial namespace.
@only_with(kernel="debug", driver="rxe")
def test_rdma_is_confined_to_its_namespace(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    host = guest2.address4(SPARE_RAIL)
    for guest in lab.guests:
        create_namespace(guest)
    outer = traffic.start(guest2, f"-b {PORT} receive")
    assert traffic.send(guest1, host) == "ENETUNREACH"
    # The module listens only in a namespace that has a socket.
    other_socket = traffic.start(guest2, f"-b {PORT + 1} receive", IN_NAMESPACE)
    refused = traffic.start(guest1, f"send {host} {PORT}", IN_NAMESPACE)
    assert traffic.wait_for_result(guest1, refused) == "ECONNREFUSED", refused.output

    inner = traffic.start(guest2, f"-b {PORT} -n 50 -s 8000 receive", IN_NAMESPACE)
    lab.wait([traffic.start(guest1, f"-n 50 -s 8000 send {host} {PORT}", IN_NAMESPACE), inner])
    assert outer.status is None, outer.output
    traffic.stop(guest2, other_socket)
    lab.run("ip netns delete inner")
    for guest in lab.guests:
        wait_for_namespace_exit(guest)
