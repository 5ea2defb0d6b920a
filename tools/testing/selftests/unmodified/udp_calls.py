# SPDX-License-Identifier: GPL-2.0
"""Makes calls on UDP sockets inside one host, and prints the name and the result of each."""

import errno
import fcntl
import itertools
import os
import select
import socket
import struct
import termios
from collections.abc import Callable
from socket import AF_INET, AF_INET6, IPPROTO_IP, IPPROTO_IPV6, IPPROTO_UDP, SOL_SOCKET

Address = tuple[str, int]
Option = tuple[int, int]

# Linux constants that Python's socket module lacks.
IP_PKTINFO, IP_MTU_DISCOVER, IP_RECVERR, IP_MTU, IP_FREEBIND = 8, 10, 11, 14, 15
SO_TIMESTAMP, SO_RCVBUFFORCE, UDP_CORK, UDP_SEGMENT = 29, 33, 1, 103
REUSEADDR, REUSEPORT = (SOL_SOCKET, socket.SO_REUSEADDR), (SOL_SOCKET, socket.SO_REUSEPORT)
OPTIONS = {
    "broadcast": (SOL_SOCKET, socket.SO_BROADCAST), "priority": (SOL_SOCKET, socket.SO_PRIORITY),
    "dontroute": (SOL_SOCKET, socket.SO_DONTROUTE), "timestamp": (SOL_SOCKET, SO_TIMESTAMP),
    "ttl": (IPPROTO_IP, socket.IP_TTL), "pktinfo": (IPPROTO_IP, IP_PKTINFO),
    "mtu_discover": (IPPROTO_IP, IP_MTU_DISCOVER), "recverr": (IPPROTO_IP, IP_RECVERR),
    "freebind": (IPPROTO_IP, IP_FREEBIND), "recvtos": (IPPROTO_IP, socket.IP_RECVTOS),
    "hops": (IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS), "tclass": (IPPROTO_IPV6, socket.IPV6_TCLASS),
    "recvpktinfo": (IPPROTO_IPV6, socket.IPV6_RECVPKTINFO),
    "segment": (IPPROTO_UDP, UDP_SEGMENT), "cork": (IPPROTO_UDP, UDP_CORK),
}
ports = itertools.count(4400)


def print_result(name: str, call: Callable[[], object]) -> None:
    try:
        result = str(call()).replace(" ", "")
    except TimeoutError:
        result = "timeout"
    except OSError as error:
        result = errno.errorcode[error.errno].replace("ENOTSUP", "EOPNOTSUPP")
    print(name, result)


def open_socket(host: str = "127.0.0.1", port: int | None = None,
                options: tuple[Option, ...] = ()) -> socket.socket:
    sock = socket.socket(AF_INET6 if ":" in host else AF_INET, socket.SOCK_DGRAM)
    sock.settimeout(0.5 * int(os.environ["LAB_SLOWDOWN"]))
    for option in options:
        sock.setsockopt(*option, 1)
    sock.bind((host, next(ports) if port is None else port))
    return sock


def get_port(sock: socket.socket) -> int:
    port: int = sock.getsockname()[1]
    return port


def get_loopback_address(sock: socket.socket) -> Address:
    return ("127.0.0.1", get_port(sock))


def set_and_get(sock: socket.socket, option: Option, value: int) -> int:
    sock.setsockopt(*option, value)
    return sock.getsockopt(*option)


def probe_option(name: str, option: Option) -> None:
    print_result(f"before.{name}", lambda: open_socket("::", 0, (option,)).getsockopt(*option))
    print_result(f"after.{name}", lambda: set_and_get(open_socket("::", 0), option, 1))


def probe_option_values() -> None:
    sock = open_socket()
    print_result("ttl.initial", lambda: sock.getsockopt(IPPROTO_IP, socket.IP_TTL))
    for name, value in (("reset", -1), ("zero", 0), ("large", 256)):
        print_result(f"ttl.{name}", lambda: set_and_get(sock, OPTIONS["ttl"], value))
    sock.setsockopt(IPPROTO_IP, socket.IP_TOS, b"\x20")
    print_result("tos.duplicate", lambda: sock.dup().getsockopt(IPPROTO_IP, socket.IP_TOS))
    print_result("identity", lambda: [sock.getsockopt(SOL_SOCKET, name) for name in (
        socket.SO_DOMAIN, socket.SO_TYPE, socket.SO_PROTOCOL)])
    forced = socket.socket(AF_INET, socket.SOCK_DGRAM)
    forced.setsockopt(SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20)
    forced.bind(("", 0))
    print_result("rcvbuf.forced", lambda: forced.getsockopt(SOL_SOCKET, socket.SO_RCVBUF))
    sock.connect(get_loopback_address(sock))
    print_result("mtu", lambda: sock.getsockopt(IPPROTO_IP, IP_MTU) > 0)


def probe_bind_conflicts() -> None:
    cases = {"plain": ((), ()), "reuseaddr": ((REUSEADDR,), (REUSEADDR,)),
             "reuseport": ((REUSEPORT,), (REUSEPORT,)), "first_only": ((REUSEADDR,), ()),
             "second_only": ((), (REUSEADDR,)), "mixed": ((REUSEADDR,), (REUSEPORT,))}
    for name, (first_options, second_options) in cases.items():
        first = open_socket("0.0.0.0", options=first_options)
        print_result(f"conflict.{name}",
                     lambda: bool(open_socket(port=get_port(first), options=second_options)))
    print_result("bind.twice", lambda: open_socket().bind(("127.0.0.1", next(ports))))
    print_result("bind.foreign", lambda: open_socket("192.0.2.200"))


def find_receiver(sender: socket.socket, receivers: list[socket.socket]) -> int:
    sender.sendto(b"", get_loopback_address(receivers[0]))
    [ready] = select.select(receivers, [], [], 5)[0]
    ready.recv(1)
    return receivers.index(ready)


def probe_shared_port() -> None:
    sender, receivers = open_socket(), [open_socket("0.0.0.0", options=(REUSEADDR,))]
    for name, host in (("later", "0.0.0.0"), ("specific", "127.0.0.1"), ("wildcard", "0.0.0.0")):
        find_receiver(sender, receivers)
        receivers.append(open_socket(host, get_port(receivers[0]), (REUSEADDR,)))
        print_result(f"shared.{name}", lambda: find_receiver(sender, receivers))
    connected = open_socket("127.0.0.1", get_port(receivers[0]), (REUSEADDR,))
    receivers += [connected, open_socket("127.0.0.1", get_port(connected), (REUSEADDR,))]
    connected.connect(sender.getsockname())
    print_result("shared.connected", lambda: find_receiver(sender, receivers))


def probe_sends() -> None:
    sock4, sock6 = open_socket(), open_socket("::1")
    for name, sock, size in (("ipv4", sock4, 65507), ("ipv6", sock6, 65527)):
        print_result(f"largest.{name}", lambda: sock.sendto(bytes(size), sock.getsockname()))
        print_result(f"oversize.{name}", lambda: sock.sendto(bytes(size + 1), sock.getsockname()))
    print_result("receive.size", lambda: fcntl.ioctl(sock4, termios.FIONREAD, bytes(4)).hex())
    print_result("receive.peek", lambda: sock4.recvmsg(2, 0, socket.MSG_PEEK)[:3])
    print_result("receive.truncated", lambda: sock4.recv_into(bytearray(2), 0, socket.MSG_TRUNC))
    print_result("send.port_zero", lambda: sock4.sendto(b"", ("127.0.0.1", 0)))
    print_result("send.no_address", lambda: sock4.send(b""))
    print_result("send.more", lambda: sock4.sendto(b"", socket.MSG_MORE, sock4.getsockname()))
    connected = open_socket()
    connected.connect(("127.0.0.1", next(ports)))
    connected.send(b"")
    print_result("refused", lambda: connected.recv(1))


def exchange_with_pktinfo(host: str, option: Option, destination: str) -> object:
    """Returns the server's control messages, and the source of a reply that repeats them."""
    server = open_socket(host, options=(option,))
    client = open_socket("::" if ":" in destination else "0.0.0.0")
    client.sendto(b"", (destination, get_port(server)))
    _, control, _, source = server.recvmsg(1, 100)
    server.sendmsg([b""], control, 0, source)
    return [data.hex() for _, _, data in control], client.recvfrom(1)[1][0]


def send_from(bound_host: str, source: str, ifindex: int = 0) -> int:
    sock = open_socket(bound_host)
    pktinfo = struct.pack("i4s4x", ifindex, socket.inet_aton(source))
    return sock.sendmsg([b""], [(IPPROTO_IP, IP_PKTINFO, pktinfo)], 0, get_loopback_address(sock))


def probe_pktinfo() -> None:
    for name, host, option, destination in (("ipv4", "0.0.0.0", "pktinfo", "127.0.0.5"),
                                            ("ipv6", "::", "recvpktinfo", "::1"),
                                            ("mapped", "::", "recvpktinfo", "127.0.0.6")):
        print_result(f"pktinfo.{name}",
                     lambda: exchange_with_pktinfo(host, OPTIONS[option], destination))
    print_result("pktinfo.foreign", lambda: send_from("0.0.0.0", "192.0.2.200"))
    print_result("pktinfo.no_interface", lambda: send_from("0.0.0.0", "0.0.0.0", 999))
    print_result("pktinfo.unbound", lambda: send_from("127.0.0.1", "127.0.0.2"))


def probe_ephemeral_port() -> None:
    server, client = open_socket(port=0), socket.socket(AF_INET, socket.SOCK_DGRAM)
    client.sendto(b"ephemeral", server.getsockname())
    print_result("bind.ephemeral", lambda: server.recv(9))


for option_name, socket_option in OPTIONS.items():
    probe_option(option_name, socket_option)
probe_option_values()
probe_bind_conflicts()
probe_shared_port()
probe_sends()
probe_pktinfo()
probe_ephemeral_port()
