# SPDX-License-Identifier: GPL-2.0
"""A netlink client driven by the YAML spec. Anything that the spec does not define fails."""

import ipaddress
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import]
from rdlab import CHECKOUT, Guest, Job

SPEC = yaml.safe_load((CHECKOUT / "Documentation/netlink/specs/rdgram.yaml").read_text())
ENUMS = {enum["name"]: [entry if isinstance(entry, str) else entry["name"]
                        for entry in enum["entries"]] for enum in SPEC["definitions"]}
ATTRIBUTE_SETS = {group["name"]: group["attributes"] for group in SPEC["attribute-sets"]}
OPERATIONS = SPEC["operations"]["list"]
COMMANDS = {operation["name"]: number for number, operation in enumerate(OPERATIONS, 1)}
DUMPS = [operation["name"] for operation in OPERATIONS if "dump" in operation]

NLM_F_REQUEST, NLM_F_ACK, NLM_F_DUMP = 1, 4, 0x300
NLMSG_ERROR, NLMSG_DONE, GENL_ID_CTRL = 2, 3, 16
NLA_F_NESTED = 0x8000
CTRL_CMD_GETFAMILY = 3
CTRL_ATTR_FAMILY_ID, CTRL_ATTR_FAMILY_NAME, CTRL_ATTR_OPS, CTRL_ATTR_MCAST_GROUPS = 1, 2, 6, 7
GENL_CMD_CAP_DO, GENL_CMD_CAP_DUMP, GENL_CMD_CAP_HASPOL, GENL_UNS_ADMIN_PERM = 2, 4, 8, 16

Item = dict[str, Any]


def parse_attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the type and payload of each attribute in data."""
    while data:
        length, kind = struct.unpack_from("HH", data)
        yield kind & ~NLA_F_NESTED, data[4:length]
        data = data[(length + 3) & ~3:]


def pack_attribute(kind: int, payload: bytes) -> bytes:
    return struct.pack("HH", 4 + len(payload), kind) + payload + bytes(-len(payload) % 4)


def parse_messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the command and attribute bytes of each message. Any status must be 0."""
    offset = 0
    while offset < len(data):
        length, kind = struct.unpack_from("IH", data, offset)
        if kind in (NLMSG_ERROR, NLMSG_DONE):
            assert struct.unpack_from("i", data, offset + 16) == (0,), data[offset:].hex()
        else:
            yield data[offset + 16], data[offset + 20:offset + length]
        offset += (length + 3) & ~3


def decode_address(data: bytes) -> tuple[str, int]:
    """Return the address and port of a sockaddr. Its padding and flow label must be zero."""
    family, port = struct.unpack_from("H", data)[0], int.from_bytes(data[2:4], "big")
    if family == socket.AF_INET:
        assert data[8:] == bytes(8), data
        return str(ipaddress.IPv4Address(data[4:8])), port
    assert (family, len(data), data[4:8]) == (socket.AF_INET6, 28, bytes(4)), data
    return str(ipaddress.IPv6Address(data[8:24])), port


def decode_value(attribute: Item, data: bytes) -> object:
    kind = attribute["type"]
    if kind in ("u32", "u64"):
        assert len(data) * 8 == int(kind[1:]), attribute
        number = int.from_bytes(data, "little")
        assert number < 1 << 48, f"{attribute} is large enough to be a pointer or a secret"
        return ENUMS[attribute["enum"]][number] if "enum" in attribute else number
    if kind == "nest":
        return decode_item(attribute["nested-attributes"], data)
    if kind == "string":
        assert data.index(0) == len(data) - 1, data
        return data[:-1].decode()
    if kind == "binary":
        return decode_address(data)
    assert kind in ("flag", "pad") and not data, attribute
    return True


def decode_item(set_name: str, data: bytes) -> Item:
    item: Item = {}
    for number, payload in parse_attributes(data):
        assert 1 <= number <= len(ATTRIBUTE_SETS[set_name]), f"attribute {number} of {set_name}"
        attribute = ATTRIBUTE_SETS[set_name][number - 1]
        name, decoded = attribute["name"], decode_value(attribute, payload)
        if attribute.get("multi-attr"):
            item.setdefault(name, []).append(decoded)
        elif attribute["type"] != "pad":
            assert name not in item, f"{name} twice in {set_name}"
            item[name] = decoded
    return item


def get_specified_attributes(name: str) -> set[str]:
    operation = OPERATIONS[COMMANDS[name] - 1]
    message = operation.get("event") or (operation.get("dump") or operation["do"])["reply"]
    return set(message["attributes"])


def decode_messages(name: str, data: bytes) -> list[Item]:
    items = []
    for command, payload in parse_messages(data):
        assert command == COMMANDS[name], (name, command)
        items.append(decode_item(OPERATIONS[command - 1]["attribute-set"], payload))
    assert {key for item in items for key in item} <= get_specified_attributes(name), name
    return items


@dataclass
class Dump:
    raw: bytes
    items: list[Item]
    cpu_us: int


class NetlinkFamily:
    """The generic netlink family of the module loaded in one guest, reached with ../tap.c."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        name = struct.pack("HH8s", 11, CTRL_ATTR_FAMILY_NAME, SPEC["name"].encode())
        request = build_request(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK, name)
        (raw, _), = self.send_requests([request])
        reply = dict(parse_attributes(next(parse_messages(raw))[1]))
        self.id = int.from_bytes(reply[CTRL_ATTR_FAMILY_ID], "little")
        self.flags = {int.from_bytes(command, "little"):
                      int.from_bytes(flags, "little") & ~GENL_CMD_CAP_HASPOL
                      for command, flags in parse_pairs(reply[CTRL_ATTR_OPS])}
        self.groups = {name[:-1].decode(): int.from_bytes(number, "little")
                       for name, number in parse_pairs(reply[CTRL_ATTR_MCAST_GROUPS])}

    def get_file_paths(self, name: str) -> tuple[Path, str]:
        """Return the paths of the shared file name on the host and in the guest."""
        return self.guest.directory / name, f"/run/lab/guest{self.guest.number}/{name}"

    def send_requests(self, requests: list[bytes], wrapper: str = "") -> list[tuple[bytes, int]]:
        """Return the reply to each request, and its CPU time in microseconds."""
        script = []
        for index, data in enumerate(requests):
            host_path, guest_path = self.get_file_paths(f"netlink{index}")
            host_path.write_bytes(data)
            script.append(f"{wrapper} build/selftests/tap ask {guest_path} {guest_path}.reply")
        times = self.guest.run("\n".join(script)).split()
        return [(self.get_file_paths(f"netlink{index}.reply")[0].read_bytes(), int(time))
                for index, time in enumerate(times)]

    def dump(self, names: list[str], wrapper: str = "") -> dict[str, Dump]:
        requests = [build_request(self.id, COMMANDS[name], NLM_F_DUMP) for name in names]
        replies = self.send_requests(requests, wrapper)
        return {name: Dump(raw, decode_messages(name, raw), cpu_us)
                for name, (raw, cpu_us) in zip(names, replies, strict=True)}

    def listen(self) -> Job:
        job = self.guest.start(f"exec build/selftests/tap listen {self.groups['events']} "
                               f"{self.get_file_paths('events')[1]}")
        job.wait_for_output("listening", self.guest.timeout)
        return job

    def read_events(self) -> Dump:
        raw = self.get_file_paths("events")[0].read_bytes()
        return Dump(raw, decode_messages("event-ntf", raw), 0)


def parse_pairs(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield attributes 1 and 2 of each element of a CTRL_ATTR_OPS or _MCAST_GROUPS array."""
    for _, element in parse_attributes(data):
        fields = dict(parse_attributes(element))
        yield fields[1], fields[2]


def build_request(family: int, command: int, flags: int, payload: bytes = b"") -> bytes:
    return struct.pack("IHHIIBBH", 20 + len(payload), family, NLM_F_REQUEST | flags, 0, 0,
                       command, 1, 0) + payload
