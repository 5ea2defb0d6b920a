# SPDX-License-Identifier: GPL-2.0
"""Setup of the networks that users have: bonds and containers."""

from collections.abc import Iterator
from contextlib import contextmanager

from rdlab import Guest, Lab
from rdlab.config import address4, address6

from .faults import FaultContext, run_around

IN_CONTAINER = "nsenter --net=/run/netns/container"
CONTAINER_ADDRESS = "192.0.2.57"


def wait_for_port_state(guest: Guest, state: str) -> None:
    guest.wait_until(f"grep -q {state} /sys/class/infiniband/*0/ports/1/state")


def wait_for_carrier(guest: Guest, interface: str) -> None:
    guest.wait_until(f"ip link show dev {interface} | grep -q 'state UP'")


def format_add_addresses(rail: int = 0) -> str:
    """Return a script that gives the interface of rail the lab's addresses."""
    ipv4, ipv6 = (make(0, rail)[:-1] + "$LAB_GUEST" for make in (address4, address6))
    return f"""ip -batch - << END
        address replace {ipv4}/24 dev eth{rail}
        address replace {ipv6}/64 dev eth{rail} nodad
        address replace fe80::$LAB_GUEST/64 dev eth{rail} nodad\nEND\n"""


@contextmanager
def bond_rails(lab: Lab, interface: str, options: str = "") -> Iterator[None]:
    """Make bond0 of eth0, which is active, and eth1. It has the VLAN bond0.77.

    The IPv4 address of rail 0 moves to interface, which is one of the two.
    """
    create = f"""modprobe bonding max_bonds=0; modprobe 8021q; ip -batch - << END
        address flush dev eth0
        address flush dev eth1
        link set eth0 down
        link set eth1 down
        link add bond0 up mtu {lab.config.mtu} type bond mode active-backup miimon 100 {options}
        link set eth0 master bond0
        link set eth1 master bond0
        link add link bond0 name bond0.77 up type vlan id 77
        address add $LAB_ADDR/24 dev {interface}\nEND"""
    delete = "ip link delete bond0; ip link set eth0 up; ip link set eth1 up\n"
    with run_around(lab, create, delete + format_add_addresses(0) + format_add_addresses(1)):
        for guest in lab.guests:
            wait_for_carrier(guest, interface)
        lab.run("ip link set bond0 type bond active_slave eth0")
        yield
        lab.reload_module()


def create_container(target: Guest | Lab) -> FaultContext:
    """Create a network namespace. Commands in it see the host's sysfs."""
    return run_around(target, f"ip netns add container; {IN_CONTAINER} ip link set lo up",
                      "ip netns delete container")


@contextmanager
def attach_container(lab: Lab, kind: str) -> Iterator[None]:
    """Give guest 1 a container with CONTAINER_ADDRESS, on an interface of type kind."""
    guest1 = lab.guests[0]
    parent = "" if kind == "veth" else "link eth0"
    mode = "mode l2" if kind == "ipvlan" else ""
    create = f"""ip link add {parent} name net1 type {kind} {mode}
        ip link set net1 netns container
        {IN_CONTAINER} ip -batch - << END
        address add {CONTAINER_ADDRESS}/24 dev net1
        link set net1 up\nEND"""
    with create_container(guest1), run_around(guest1, create,
                                              f"{IN_CONTAINER} ip link delete net1"):
        yield
        lab.reload_module()
    lab.run(f"ip neighbour flush to {CONTAINER_ADDRESS}")
