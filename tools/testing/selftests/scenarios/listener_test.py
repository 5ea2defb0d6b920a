# SPDX-License-Identifier: GPL-2.0
"""The connection manager's addresses and ports that the module takes."""

import re

from rdlab import Guest, Lab

from . import faults, traffic
from .marks import for_each, only_with
from .networks import IN_CONTAINER, create_container
from .rails import SPARE_RAIL, two_subnets
from .sockets import FAMILIES, IPV4, Family

CM_PORT = 918
RAILS = (0, SPARE_RAIL)


def list_cm_ids(guest: Guest, state: str) -> list[tuple[str, int]]:
    """Return the source address and port of each CM ID that is in state."""
    pattern = rf"state {state} .*src-addr \[?([^\s\]]+)\]?:(\d+)"
    return [(address, int(port))
            for address, port in re.findall(pattern, guest.run("rdma resource show cm_id"))]


def has_listener(address: str) -> str:
    """Return a shell test."""
    source = rf"src-addr \[?{address}\]?:{CM_PORT} "
    return f"rdma resource show cm_id | grep -Eq 'LISTEN .*{source}'"


def test_listeners_follow_the_addresses(lab: Lab) -> None:
    """The new address cannot be bound until its duplicate address detection has ended."""
    guest1, guest2 = lab.guests
    address = "2001:db8::77"
    guest2.wait_until(has_listener(guest2.address6()))
    addresses = {address for address, _ in list_cm_ids(guest2, "LISTEN")}
    assert "0.0.0.0" in addresses and "::" not in addresses, addresses
    set_dad = "sysctl -w net.ipv6.conf.eth0.accept_dad"
    with faults.run_around(guest2, f"{set_dad}=1; ip address add {address}/64 dev eth0",
                           f"{set_dad}=0; ip address delete {address}/64 dev eth0"):
        guest2.wait_until("! ip address show dev eth0 tentative | grep -q .")
        guest2.wait_until(has_listener(address))
        assert traffic.send(guest1, address) == "ECONNREFUSED"
        lab.reload_module()
    guest2.wait_until(f"! {has_listener(address)}")


def test_address_that_another_interface_has_too(lab: Lab) -> None:
    guest2 = lab.guests[1]
    duplicate = f"{guest2.address6()}/128 dev eth{SPARE_RAIL}"
    with faults.run_around(guest2, f"ip address add {duplicate} nodad",
                           f"ip address delete {duplicate}"):
        lab.reload_module()
        guest2.run(has_listener(guest2.address6()))


def add_vrfs(lab: Lab, family: Family, wrapper: str) -> faults.FaultContext:
    """Put a macvlan of each rail into a VRF of its own. Both have the same address."""
    address = f"{family.make_address(0, 9)[:-1]}$LAB_GUEST/{family.prefix_length}"
    create = [f"""ip link add link eth{rail} name net{rail} type macvlan
        {wrapper and f"ip link set net{rail} netns container"}
        {wrapper} ip -batch - << END
        link add vrf{rail} up type vrf table {10 + rail}
        link set net{rail} master vrf{rail} up
        address add {address} dev net{rail} {family.address_flags}\nEND""" for rail in RAILS]
    delete = [f"{wrapper} ip link delete {name}{rail}" for name in ("net", "vrf") for rail in RAILS]
    return faults.run_around(lab, "\n".join(create), "\n".join(delete))


@only_with(driver="roce", kernel="6.12")
@for_each(FAMILIES)
def test_address_in_two_vrfs(lab: Lab, family: Family) -> None:
    """IPv4 is tested in a container, since the initial namespace always has its wildcard."""
    guest1, guest2 = lab.guests
    wrapper = IN_CONTAINER if family is IPV4 else ""
    with two_subnets(lab), create_container(lab), add_vrfs(lab, family, wrapper):
        # The module listens only in a namespace that has a socket.
        traffic.start(guest2, f"-b {traffic.PORT} receive", wrapper)
        for rail in RAILS:
            guest1.run(f"{wrapper} rdgram ping -c 1 -I vrf{rail} {family.make_address(2, 9)}")
        lab.reload_module()


def test_source_ports_are_the_32_after_the_listener(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    ports = set()
    for _ in range(3):
        guest1.run(faults.RESET)
        assert traffic.send(guest1, guest2.address4()) == "ECONNREFUSED"
        ports |= {port for _, port in list_cm_ids(guest1, "CONNECT")} - {CM_PORT}
    assert len(ports) > 1 and ports <= set(range(CM_PORT + 1, CM_PORT + 33)), ports
