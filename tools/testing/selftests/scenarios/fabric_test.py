# SPDX-License-Identifier: GPL-2.0
"""Traffic and `rdgram doctor` on hosts that have two ports on one fabric."""

from rdlab import Lab

from . import faults
from .doctor import PEER, apply_fixes, expect_findings
from .duplex import Duplex
from .marks import only_with
from .networks import bond_rails, wait_for_carrier
from .rails import SPARE_RAIL, one_subnet, two_subnets, wait_for_rail_traffic

JOINED_RAILS = True
RAILS = (0, SPARE_RAIL)


@only_with(driver="infiniband")
def test_two_infiniband_rails_on_one_subnet(lab: Lab) -> None:
    guest1 = lab.guests[0]
    with one_subnet(lab):
        for guest in lab.guests:
            apply_fixes(guest, expect_findings(guest, "warning:arp warning:arp"))
        duplex = Duplex(lab)
        for rail in RAILS:
            wait_for_rail_traffic(lab, *RAILS)
            with faults.carrier_loss(guest1, rail):
                duplex.wait_until_flowing()
                expect_findings(guest1, "warning:no-link", PEER)
            wait_for_carrier(guest1, f"eth{rail}")
        wait_for_rail_traffic(lab, *RAILS)
        duplex.finish()
        expect_findings(guest1, "", PEER)
        lab.run("cd /proc/sys/net/ipv4/conf; echo 0 | tee eth?/arp_ignore eth?/arp_announce")


@only_with(driver="roce")
def test_active_backup_bond_with_a_vlan(lab: Lab) -> None:
    """The address moves to the other device and back, first at one end and then at the other."""
    with two_subnets(lab), bond_rails(lab, "bond0.77"):
        expect_findings(lab.guests[0], "", PEER)
        duplex = Duplex(lab)
        duplex.wait_until_flowing()
        for guest in lab.guests:
            for rail in RAILS:
                with faults.carrier_loss(guest, rail):
                    duplex.wait_until_flowing()
                    if rail == 0:
                        expect_findings(guest, "warning:no-link", PEER)
                guest.wait_until("! grep -q 'MII Status: down' /proc/net/bonding/bond0")
        duplex.finish()
        expect_findings(lab.guests[0], "", PEER)


@only_with(driver="rxe", kernel="6.12")
def test_soft_roce_on_a_bond(lab: Lab) -> None:
    """For its downdelay the bond drops packets, and a dropped CM packet would stop the GSI."""
    guest1 = lab.guests[0]
    remove = guest1.remove_device_command()
    with faults.run_around(lab, remove, guest1.add_device_command()), \
            bond_rails(lab, "bond0", "downdelay 200"), \
            faults.run_around(lab, "rdma link add rxe0 type rxe netdev bond0", remove):
        duplex = Duplex(lab)
        duplex.wait_until_flowing()
        # While it is down, virtio-net keeps sent packets, and rxe cannot destroy their queue pair.
        with faults.run_around(guest1, "ip link set eth0 down", "ip link set eth0 up"):
            guest1.wait_until("grep -q eth1 /sys/class/net/bond0/bonding/active_slave")
            expect_findings(guest1, "", PEER)
            duplex.wait_until_flowing()
        duplex.finish()
