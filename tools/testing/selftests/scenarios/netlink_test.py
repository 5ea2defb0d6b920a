# SPDX-License-Identifier: GPL-2.0
"""The netlink family: conformance to its spec, large dumps, and no leaks of secrets."""

import errno
import re
import socket
import struct
import subprocess

from rdlab import CHECKOUT, Lab

from . import spec, traffic
from .inspection import ABSENT_HOST, AS_NOBODY, hold_sockets, query_json
from .rails import SPARE_RAIL
from .spec import ATTRIBUTE_SETS, COMMANDS, DUMPS, ENUMS, OPERATIONS, NetlinkFamily
from .traffic import set_tunables

HEADER = CHECKOUT / "include/uapi/linux/rdgram_netlink.h"
TOKEN = 0x746f6b656e212121
FIRST_PORT = 10000
ONE_DAY_MS = 86400000


def get_expected_constants() -> dict[str, int]:
    """Return the header's constants, as the kernel's generator would derive them from the spec."""
    lists = {f"a-{name}": [attribute["name"] for attribute in ATTRIBUTE_SETS[name]]
             for name in ATTRIBUTE_SETS}
    lists["cmd"] = list(COMMANDS)
    values = {f"{enum}-{name}": number for enum, names in ENUMS.items()
              for number, name in enumerate(names)}
    for prefix, names in lists.items():
        values |= {f"{prefix}-{name}": number for number, name in enumerate(names, 1)}
        values[f"{prefix}-max"] = len(names)
    return {f"rdgram-{name}".upper().replace("-", "_"): values[name] for name in values}


def check_header() -> None:
    expected = get_expected_constants()
    assert set(re.findall(r"^\t(RDGRAM_\w+)", HEADER.read_text(), re.M)) == set(expected)
    source = "".join(f'_Static_assert({name} == {number}, "");\n'
                     for name, number in expected.items())
    result = subprocess.run(["gcc", "-fsyntax-only", "-include", HEADER, "-xc", "-"],
                            input=source, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr


def get_expected_flags(operation: spec.Item) -> int:
    return (spec.GENL_CMD_CAP_DUMP * ("dump" in operation) |
            spec.GENL_CMD_CAP_DO * ("do" in operation) |
            spec.GENL_UNS_ADMIN_PERM * ("uns-admin-perm" in operation.get("flags", [])))


def test_header_and_operations_are_as_specified(lab: Lab) -> None:
    check_header()
    family = NetlinkFamily(lab.guests[0])
    assert list(family.groups) == [group["name"] for group in spec.SPEC["mcast-groups"]["list"]]
    assert family.flags == {COMMANDS[operation["name"]]: get_expected_flags(operation)
                            for operation in OPERATIONS if "event" not in operation}


def test_dumps_and_events_are_as_specified_and_hold_no_secret(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    family = NetlinkFamily(guest1)
    listener = family.listen()
    cookie = int(hold_sockets(guest1, FIRST_PORT, 1).output.split()[0], 16)
    assert traffic.send(guest1, guest2.address4()) == "ECONNREFUSED"
    guest1.run(f"rdgram peer block $LAB_PEER6; rdgram peer reset {ABSENT_HOST}\n"
               "rdgram class set 1 group 5; rdgram peer unblock $LAB_PEER6; rdgram peer block ::2")
    dumps = family.dump(DUMPS)
    listener.wait_for(lambda: sum(event["type"] == "blocked"
                                  for event in family.read_events().items) == 2, guest1.timeout)
    dumps["event-ntf"] = family.read_events()

    # Optional attributes that this setup does not produce.
    absent = {"socket-get": {"remote", "fallback"}, "flow-get": {"group"}, "peer-get": {"denied"},
              "event-ntf": {"group", "class"}, "fallback-get": {"inode", "remote"}}
    for name, dump in dumps.items():
        attribute_names = {key for item in dump.items for key in item}
        assert attribute_names >= spec.get_specified_attributes(name) - absent.get(name, set()), \
            (name, attribute_names)
        for secret in (TOKEN, cookie):
            assert secret.to_bytes(8, "little") not in dump.raw, name
            assert secret.to_bytes(8, "big") not in dump.raw, name
    assert {stat["name"] for stat in dumps["stat-get"].items} == {
        *guest1.run(f"ls {traffic.SYSFS}/stats").split()}

    other_namespace = family.dump(DUMPS, "unshare --net")
    assert [name for name in DUMPS if other_namespace[name].items] == ["class-get"]
    assert query_json(guest1, "socket", AS_NOBODY)["sockets"][0]["processes"] == []


def test_port_get(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    family = NetlinkFamily(guest1)
    first, spare = (spec.pack_attribute(1, struct.pack("I", int(index))) for index in guest1.run(
        f"cat /sys/class/net/eth0/ifindex /sys/class/net/eth{SPARE_RAIL}/ifindex").split())
    own, own_spare, remote = (
        spec.pack_attribute(2, struct.pack("HH4s8x", socket.AF_INET, 0, socket.inet_aton(address)))
        for address in (guest1.address4(), guest1.address4(SPARE_RAIL), guest2.address4()))
    errors = {spare + own_spare: errno.ENODEV, first + remote: errno.EADDRNOTAVAIL,
              first: errno.EINVAL, own: errno.EINVAL,
              first + spec.pack_attribute(2, b"\2\0"): errno.EINVAL,
              spec.pack_attribute(1, bytes(4)) + own: errno.ERANGE,
              spec.pack_attribute(1, b"\xff" * 4) + own: errno.ENODEV}
    (reply, _), *failures = family.send_requests(
        [spec.build_request(family.id, COMMANDS["port-get"], spec.NLM_F_ACK, payload)
         for payload in (first + own, *errors)])
    assert spec.decode_messages("port-get", reply) == [
        {"device": f"{lab.config.driver}0", "number": 1}]
    statuses = [-struct.unpack_from("i", raw, 16)[0] for raw, _ in failures]
    assert statuses == list(errors.values()), statuses


def get_held_ports(dump: spec.Dump, key: str) -> list[int]:
    """Return the sorted ports under key that belong to hold_sockets(), with any duplicates."""
    return sorted(item[key][1] for item in dump.items
                  if FIRST_PORT <= item[key][1] < 2 * FIRST_PORT)


def test_ten_thousand_sockets_are_dumped_in_linear_time(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    large_count = 10000 // lab.config.slowdown
    small_count = large_count // 10
    set_tunables(guest1, peer_timeout_ms=ONE_DAY_MS)
    family = NetlinkFamily(guest1)
    hold_sockets(guest1, FIRST_PORT, small_count)
    small_dumps = family.dump(["socket-get", "flow-get"])
    hold_sockets(guest1, FIRST_PORT + small_count, large_count - small_count)
    all_ports = list(range(FIRST_PORT, FIRST_PORT + large_count))
    # With 10 times the items, a linear dump takes 10 times as long, and a quadratic one 100.
    for name, dump in family.dump(list(small_dumps)).items():
        assert dump.cpu_us < 30 * small_dumps[name].cpu_us, \
            (name, dump.cpu_us, small_dumps[name].cpu_us)

    stream = traffic.Stream(lab, traffic.ENDLESS)
    pings = guest2.start(f"exec rdgram ping -i 0.05 -W {3 * lab.config.slowdown} $LAB_PEER")
    pings.wait_for_output("reply from", guest2.timeout)
    dumps = family.dump(["socket-get", "flow-get", "member-get", "listener-get"])
    assert "no reply" not in pings.output, pings.output[-500:]
    stream.stop_and_verify()
    traffic.stop(guest2, pings)
    for name in ("socket-get", "flow-get"):
        assert get_held_ports(dumps[name], "local") == all_ports, name
    member_ports = [*all_ports[:small_count:50], *all_ports[small_count::50]]
    for name in ("member-get", "listener-get"):
        assert get_held_ports(dumps[name], "group") == member_ports, name
    assert int(guest1.run(r"rdgram socket | grep -c 'holder\['")) == large_count
