# SPDX-License-Identifier: GPL-2.0
"""Ordinary UDP programs, which never retransmit.

Usage: udp.py CASE... HOST PORT, where each CASE names a run_* function.
"""

import ctypes
import errno
import os
import select
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

DATAGRAMS = [str(number).encode().ljust(500) for number in range(40)]
TOS = 0x20

# Linux constants that Python's socket module lacks.
SO_ATTACH_FILTER, SO_DETACH_FILTER, SO_LOCK_FILTER, SO_ATTACH_BPF = 26, 27, 44, 50
SYS_BPF, BPF_PROG_LOAD, BPF_PROG_TYPE_SOCKET_FILTER = 321, 5, 1


def open_udp_socket() -> socket.socket:
    return socket.socket(socket.AF_INET, socket.SOCK_DGRAM)


def send_burst(sock: socket.socket) -> None:
    for datagram in DATAGRAMS:
        sock.sendto(datagram, address)


def expect_burst(sock: socket.socket) -> None:
    for datagram in DATAGRAMS:
        assert sock.recvfrom(1000)[0] == datagram


def raises_errno(error: int, call: Callable[[], object]) -> bool:
    try:
        call()
    except OSError as caught:
        return caught.errno == error
    return False


def run_echo() -> None:
    sock = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    sock.bind(address)
    print("bound", flush=True)
    while True:
        sock.sendto(*sock.recvfrom(65536))


def run_plain() -> None:
    sock = open_udp_socket()
    send_burst(sock)
    expect_burst(sock)


def run_connected() -> None:
    sock = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    sock.connect((f"::ffff:{address[0]}", address[1]))
    for datagram in DATAGRAMS:
        sock.send(datagram)
    expect_burst(sock)


def run_threaded(timeout: float | None = None) -> None:
    """The receiving thread blocks before the first send."""
    sock = open_udp_socket()
    sock.settimeout(timeout)
    sock.bind(("", 0))
    name = sock.getsockname()
    wchan = Path(f"/proc/self/task/{os.getpid()}/wchan")

    def send_later() -> None:
        while wchan.read_text() == "0" or "futex" in wchan.read_text():
            time.sleep(0.01)
        send_burst(sock)

    threading.Thread(target=send_later).start()
    expect_burst(sock)
    assert sock.getsockname() == name


def run_threaded_with_timeout() -> None:
    run_threaded(3600)


def run_epoll() -> None:
    sock = open_udp_socket()
    sock.setblocking(False)
    poller = select.epoll()
    poller.register(sock, select.EPOLLIN)
    send_burst(sock)
    for datagram in DATAGRAMS:
        assert poller.poll() == [(sock.fileno(), select.EPOLLIN)]
        assert sock.recv(1000) == datagram
    assert raises_errno(errno.EAGAIN, lambda: sock.recv(1))


def run_selected() -> None:
    """The receiving thread blocks in select() before the first send."""
    sock = open_udp_socket()
    threading.Timer(0.2, send_burst, [sock]).start()
    assert select.select([sock], [], []) == ([sock], [], [])
    expect_burst(sock)


def run_duplicated() -> None:
    """An earlier duplicate is converted too, as is a socket that replaces a converted one."""
    sock = open_udp_socket()
    duplicate = sock.dup()
    send_burst(sock)
    expect_burst(duplicate)
    with open_udp_socket() as replacement:
        os.dup2(replacement.fileno(), sock.fileno())
    send_burst(sock)
    expect_burst(sock)


def run_forked() -> None:
    """Another thread is converting sockets at each fork."""
    def convert_sockets() -> None:
        while True:
            with open_udp_socket() as sock:
                sock.connect(address)

    threading.Thread(target=convert_sockets, daemon=True).start()
    for _ in range(10):
        if not os.fork():
            signal.alarm(20)
            open_udp_socket().connect(address)
            os._exit(0)
        assert os.wait()[1] == 0


def run_send_and_exit() -> None:
    """In UDP, this SO_LINGER cancels nothing."""
    with open_udp_socket() as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        send_burst(sock)


def run_sink() -> None:
    sock = open_udp_socket()
    sock.bind(address)
    print("bound", flush=True)
    expect_burst(sock)


def run_denied() -> None:
    def send_and_receive() -> None:
        sock.connect(address)
        sock.send(b"")
        sock.recv(1)

    sock = open_udp_socket()
    assert raises_errno(errno.EACCES, send_and_receive)


def run_options() -> None:
    sock = open_udp_socket()
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, TOS)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    sock.connect(address)
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 7)
    assert sock.getsockopt(socket.IPPROTO_IP, socket.IP_TOS) == TOS
    assert sock.getsockopt(socket.IPPROTO_IP, socket.IP_TTL) == 7
    assert sock.getsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST) == 1
    assert not os.get_inheritable(sock.fileno())
    assert raises_errno(errno.ENOPROTOOPT,
                        lambda: sock.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1))
    duplicate = socket.socket(fileno=os.dup(sock.fileno()))
    assert (duplicate.family, duplicate.type, duplicate.proto) == \
        (sock.family, sock.type, socket.IPPROTO_UDP)


def run_both_families() -> None:
    """Bind an IPv4 socket and an IPV6_V6ONLY socket to one port, as many servers do."""
    socket6, socket4 = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM), open_udp_socket()
    socket6.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
    socket6.bind(("::", address[1]))
    socket4.bind(("", address[1]))
    assert socket6.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY) == 1
    assert raises_errno(errno.EADDRINUSE, lambda: open_udp_socket().bind(("", address[1])))
    socket6.sendto(b"six", ("::1", address[1]))
    socket4.sendto(b"four", ("127.0.0.1", address[1]))
    assert (socket6.recv(9), socket4.recv(9)) == (b"six", b"four")


def run_refused() -> None:
    """The next port is unbound. Only a connected socket may get ECONNREFUSED."""
    unbound_address = (address[0], address[1] + 1)
    unconnected, connected_socket = open_udp_socket(), open_udp_socket()
    unconnected.sendto(b"", unbound_address)
    connected_socket.connect(unbound_address)
    connected_socket.send(b"")
    assert raises_errno(errno.ECONNREFUSED, lambda: connected_socket.recv(1))
    unconnected.sendto(b"", unbound_address)
    send_burst(unconnected)
    expect_burst(unconnected)


def run_keeps_bound_device() -> None:
    """The peer echoes over eth0, so a socket that is bound to lo must not reach it."""
    with open_udp_socket() as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
        send_burst(sock)
        expect_burst(sock)
        assert sock.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b"eth0\0"
    with open_udp_socket() as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        assert raises_errno(errno.ENETUNREACH, lambda: sock.sendto(b"", address))


def run_keeps_filter() -> None:
    """The filter accepts datagrams of 100 bytes or more: ld len; jge 100; ret -1; ret 0."""
    instructions = [(0x80, 0, 0, 0), (0x35, 0, 1, 100), (0x06, 0, 0, 0xffffffff), (0x06, 0, 0, 0)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in instructions))
    with open_udp_socket() as sock:
        sock.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER,
                        struct.pack("HP", len(instructions), ctypes.addressof(code)))
        sock.setsockopt(socket.SOL_SOCKET, SO_LOCK_FILTER, 1)
        sock.bind(("", address[1]))
        with open_udp_socket() as sender:
            for datagram in (b"short", DATAGRAMS[0]):
                sender.sendto(datagram, ("127.0.0.1", address[1]))
            assert sock.recv(1000) == DATAGRAMS[0]
        assert raises_errno(errno.EPERM,
                            lambda: sock.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0))


def load_ebpf_filter() -> int:
    """Return the descriptor of a program that drops everything: r0 = 0; exit."""
    code = ctypes.create_string_buffer(struct.pack("B7xB7x", 0xb7, 0x95))
    license_name = ctypes.create_string_buffer(b"GPL")
    attributes = struct.pack("IIPP", BPF_PROG_TYPE_SOCKET_FILTER, 2, ctypes.addressof(code),
                             ctypes.addressof(license_name))
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor: int = libc.syscall(SYS_BPF, BPF_PROG_LOAD, attributes, len(attributes))
    assert descriptor >= 0, os.strerror(ctypes.get_errno())
    return descriptor


def run_refuses_ebpf_filter() -> None:
    with open_udp_socket() as sock:
        sock.setsockopt(socket.SOL_SOCKET, SO_ATTACH_BPF, load_ebpf_filter())
        assert raises_errno(errno.EOPNOTSUPP, lambda: sock.bind(("", address[1])))
        assert raises_errno(errno.EOPNOTSUPP, lambda: sock.connect(address))
        assert raises_errno(errno.EOPNOTSUPP, lambda: sock.sendto(b"", address))
        sock.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
        send_burst(sock)
        expect_burst(sock)


def run_keeps_peer_address() -> None:
    with open_udp_socket() as sock:
        sock.connect((address[0], 53))
        sock.sendto(b"", address)
        assert sock.getpeername() == (address[0], 53)


*cases, host, port = sys.argv[1:]
address = (host, int(port))
for case in cases:
    globals()[f"run_{case}"]()
    print(case, "ok", flush=True)
