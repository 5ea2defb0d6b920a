# SPDX-License-Identifier: GPL-2.0
"""Routes that prefer another interface, rails that cross routers, and VRFs."""

from rdlab import Lab

from . import faults
from .doctor import LONG_TIMEOUT, apply_fixes, expect_findings
from .marks import for_each, only_with
from .rails import SPARE_RAIL, two_subnets
from .sockets import FAMILIES, IPV4, IPV6, Driver, Family, Socket, open_receiver, start_drivers
from .traffic import PORT, set_tunables


def prefer_spare_rail(lab: Lab, family: Family) -> faults.FaultContext:
    """Route from guest 1 to guest 2 through an interface that has no RDMA device."""
    route = f"{family.make_address(2)} via {family.make_address(2, SPARE_RAIL)} dev eth{SPARE_RAIL}"
    scripts = [f"ip route {action} {route}" for action in ("add", "delete")]
    if family is IPV6:
        # An IPv6 lookup with a source address ignores the interface, so soft-RoCE needs a rule.
        scripts = [f"""{script}; ip -6 route {action} 2001:db8::/64 dev eth0 table 10
            ip -6 rule {action} oif eth0 table 10"""
                   for script, action in zip(scripts, ("add", "delete"))]
    return faults.run_around(lab.guests[0], *scripts)


@only_with(driver="rxe")
@for_each(FAMILIES)
def test_other_interface_has_the_preferred_route(lab: Lab, family: Family) -> None:
    """Reload the module for each socket, since an existing association skips the route lookup."""
    source, host = family.make_address(1), family.make_address(2)
    with prefer_spare_rail(lab, family):
        for address, device in ((source, ""), ("", "eth0"), ("", "")):
            driver1, driver2 = start_drivers(lab)
            sender = Socket(driver1, address, device=device)
            receiver = open_receiver(driver2, family)
            sender.deliver(host, 0)
            receiver.expect_queued(0)
            receiver.expect_source(source)
            lab.reload_module()


def get_routed_address(family: Family, guest: object, rail: int, host_bit: int = 0) -> str:
    """Each port has a subnet of two addresses. The one with host_bit set is its router's."""
    if family is IPV4:
        return f"198.19.{rail + 1}{guest}.{2 + host_bit}"
    return f"2001:db8:f{rail}:{guest}::{2 + host_bit}"


def route_rail(lab: Lab, family: Family, rail: int) -> faults.FaultContext:
    """Emulate a router with a static neighbour entry that has the peer's MAC address."""
    own, router = (get_routed_address(family, "$LAB_GUEST", rail, bit) for bit in (0, 1))
    peer, device = "$((3 - LAB_GUEST))", f"dev eth{rail}"
    subnet = f"{own}/{31 if family is IPV4 else 127} {device}"
    return faults.run_around(lab, f"""ip address add {subnet} {family.address_flags}
        ip neighbour replace {router} lladdr 02:00:00:00:0{rail}:0{peer} {device}
        ip route add {get_routed_address(family, peer, rail)} via {router} {device} src {own}""",
                             f"""ip route delete {get_routed_address(family, peer, rail)}
        ip neighbour delete {router} {device}; ip address delete {subnet}""")


def remove_shared_subnet(lab: Lab, family: Family) -> faults.FaultContext:
    """Delete the spare rail's shared subnet, so that its ports can be paired only by route."""
    own = family.make_address(1, SPARE_RAIL)[:-1] + "$LAB_GUEST"
    address = f"{own}/{family.prefix_length} dev eth{SPARE_RAIL}"
    return faults.run_around(lab, f"ip address delete {address}",
                             f"ip address add {address} {family.address_flags}")


@only_with(is_roce=True)
@for_each(FAMILIES)
def test_routed_rails_fail_over(lab: Lab, family: Family) -> None:
    """The carrier stays up: with a static neighbour, its loss stops rxe's GSI queue pair."""
    driver1, driver2 = start_drivers(lab)
    hosts = [get_routed_address(family, guest, 0) for guest in (1, 2)]
    set_tunables(lab, allow="198.19.0.0/16,2001:db8::/32")
    with remove_shared_subnet(lab, family), route_rail(lab, family, 0), \
            route_rail(lab, family, SPARE_RAIL), two_subnets(lab):
        socket1, socket2 = Socket(driver1, hosts[0], PORT), Socket(driver2, hosts[1], PORT)
        socket1.deliver(hosts[1], 0)
        socket2.expect_queued(0)
        expect_findings(driver1.guest, "", f"{LONG_TIMEOUT} {hosts[1]}")
        for rail in (0, SPARE_RAIL):
            with faults.blackhole(driver1.guest, rail):
                socket1.deliver(hosts[1], 1, count=3, size=8000)
                socket2.deliver(hosts[0], 1, count=3, size=8000)
                socket1.expect_queued(1, 2, 3)
                socket2.expect_queued(1, 2, 3)
        # Disconnect while there are routes: a request without one stops rxe's GSI queue pair.
        lab.reload_module()


@only_with(is_roce=True)
def test_doctor_on_a_routed_rail(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    peer = f"{LONG_TIMEOUT} {get_routed_address(IPV4, 2, 0)}"
    expect_findings(guest1, "error:no-route", peer)
    with route_rail(lab, IPV4, 0):
        apply_fixes(guest1, expect_findings(guest1, "error:denied-here", peer))
        apply_fixes(guest2, expect_findings(guest1, "error:peer-denies", peer))
        expect_findings(guest1, "", peer)
        lab.reload_module()


def test_traffic_inside_a_vrf(lab: Lab) -> None:
    """The addresses are local only in the VRF, so a socket outside it has no route to them."""
    driver = Driver(lab.guests[0])
    hosts = {IPV4: "198.19.0.1", IPV6: "2001:db8:f0::1"}
    create = f"""modprobe vrf; modprobe dummy numdummies=0
        ip link add blue up type vrf table 10; ip link add member0 up master blue type dummy
        ip address add {hosts[IPV4]}/24 dev member0
        ip address add {hosts[IPV6]}/64 dev member0 nodad"""
    with faults.run_around(driver.guest, create, "ip link delete member0; ip link delete blue"):
        for host in hosts.values():
            receiver = Socket(driver, host, PORT, device="blue")
            Socket(driver, device="blue").deliver(host, 0)
            assert Socket(driver).try_deliver(host, 1) == "ENETUNREACH"
            receiver.expect_queued(0)
            receiver.expect_source(host)
