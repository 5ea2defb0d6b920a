# SPDX-License-Identifier: GPL-2.0
"""`rdgram peer`: listing, resetting and blocking hosts."""

import socket
import struct
from typing import Any

from rdlab import Guest, Lab

from . import traffic
from .duplex import Duplex
from .inspection import AS_NOBODY, define_host, query_json, run_expecting_failure
from .rails import SPARE_RAIL, two_subnets, wait_for_rail_traffic
from .spec import COMMANDS, NetlinkFamily, build_request
from .traffic import read_counter


def query_peers(guest: Guest, wrapper: str = "") -> Any:
    return query_json(guest, "peer", wrapper)


def test_block_disconnects_every_rail_before_it_returns(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    with two_subnets(lab):
        stream = traffic.Stream(lab, traffic.ENDLESS)
        stream.wait_until_flowing()
        guest2.wait_until("[ $(rdgram peer | grep -c ' up ') = 3 ]")
        qp_count = guest2.run(f"rdgram peer block {guest1.address4()}\n"
                              "rdma resource show qp | grep -c 'type RC .*state RTS' || true")
        assert qp_count == "0\n"
        received = read_counter(guest2, "rx_datagrams")
        assert traffic.wait_for_result(guest1, stream.sender) in ("EACCES", "ECONNRESET")
        for rail in (0, SPARE_RAIL):
            assert traffic.send(guest1, guest2.address4(rail)) == "EACCES"
        assert traffic.send(guest2, guest1.address4()) == "EACCES"
        assert read_counter(guest2, "rx_datagrams") == received
        assert {block["remote"] for block in query_peers(guest2)["blocked"]} == {
            guest1.address4(), guest1.address4(SPARE_RAIL)}

        traffic.stop(guest2, stream.receiver)
        guest2.run(f"rdgram peer unblock {guest1.address4()}")
        assert query_peers(guest2)["blocked"] == []
        traffic.expect_transfer(lab)


def test_reset_loses_nothing_and_is_shown(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    duplex = Duplex(lab)
    wait_for_rail_traffic(lab, 0)
    connects = read_counter(guest1, "connects")
    guest1.run(f"rdgram peer reset {guest2.address4()}")
    duplex.wait_until_flowing()
    peer, = query_peers(guest1, AS_NOBODY)["peers"]
    assert (peer["local"], peer["remote"]) == (guest1.address4(), guest2.address4())
    assert peer["flows"] > 0 and peer["connections"] and peer["last_failure"]
    assert read_counter(guest1, "connects") > connects
    assert query_peers(guest1, "unshare --net")["peers"] == []
    duplex.finish()


def get_blocked_addresses(guest: Guest) -> set[str]:
    return {block["blocked_as"] for block in query_peers(guest)["blocked"]}


def test_block_and_unblock_apply_to_every_address_of_a_name(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    addresses = [guest2.address4(), guest2.address6()]
    prefix = define_host(guest1, "db2", addresses)
    assert "not a peer" in run_expecting_failure(guest1, f"{prefix} rdgram peer reset db2")
    guest1.run(f"{prefix} rdgram peer block db2")
    assert get_blocked_addresses(guest1) == set(addresses)
    for address in addresses:
        assert traffic.send(guest1, address) == "EACCES"
    guest1.run(f"{prefix} rdgram peer unblock db2")
    assert not get_blocked_addresses(guest1)
    assert "no block" in run_expecting_failure(guest1, f"{prefix} rdgram peer unblock db2")

    for address in addresses:
        guest1.run(f"rdgram peer block {address}; {prefix} rdgram peer unblock db2")
        assert not get_blocked_addresses(guest1)


def test_reset_of_a_name_finds_the_address_in_use(lab: Lab) -> None:
    """Each address is used in turn, so one case needs the resolver's second result."""
    guest1, guest2 = lab.guests
    addresses = [guest2.address4(), guest2.address6()]
    prefix = define_host(guest1, "db2", addresses)
    for address in addresses:
        lab.reload_module()
        guest1.run(f"rdgram ping -c 1 -W {guest1.timeout} {address}; "
                   f"{prefix} rdgram peer reset db2")


def test_block_continues_after_an_invalid_address(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    prefix = define_host(guest1, "db2", [guest1.address4(), guest2.address4()])
    output = run_expecting_failure(guest1, f"{prefix} rdgram peer block db2")
    assert f"db2 ({guest1.address4()})" in output
    assert get_blocked_addresses(guest1) == {guest2.address4()}


def test_invalid_requests_change_nothing(lab: Lab) -> None:
    guest = lab.guests[0]
    assert "CAP_NET_ADMIN" in run_expecting_failure(guest,
                                                    f"{AS_NOBODY} rdgram peer block $LAB_PEER")
    assert "another host" in run_expecting_failure(guest, "rdgram peer block $LAB_ADDR")
    assert "no block" in run_expecting_failure(guest, "rdgram peer unblock $LAB_PEER")
    assert "not a peer" in run_expecting_failure(guest, "rdgram peer reset 192.0.2.200")
    guest.run("unshare --net rdgram peer block $LAB_PEER")
    assert query_peers(guest)["blocked"] == []
    traffic.expect_transfer(lab)
    guest.unload_module()
    assert "modprobe" in run_expecting_failure(guest, "rdgram peer")


def test_block_limit_is_per_namespace(lab: Lab) -> None:
    """Send 1024 requests in one write(), since 1024 commands would take minutes."""
    guest = lab.guests[0]
    family = NetlinkFamily(guest)
    host_path, guest_path = family.get_file_paths("blocks")
    host_path.write_bytes(b"".join(
        build_request(family.id, COMMANDS["peer-block"], 0,
                      struct.pack("=HHH2xBBBB8x", 20, 1, socket.AF_INET, 198, 18,
                                  *divmod(host, 256)))
        for host in range(1024)))
    output = guest.run(f"""unshare -rn sh -c 'build/selftests/tap tell {guest_path} /dev/null
        rdgram peer | grep -c ^198; rdgram peer block 192.0.2.9 2>&1
        rdgram peer unblock 198.18.0.7; rdgram peer block 192.0.2.9'""")
    assert output.startswith("1024\n") and "too many" in output, output
    assert query_peers(guest)["blocked"] == []
