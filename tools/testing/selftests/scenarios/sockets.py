# SPDX-License-Identifier: GPL-2.0
"""Remote control of sockets in a guest, one call at a time, using ../socket_driver.c."""

import itertools
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass

from rdlab import Guest, Lab
from rdlab.config import address4, address6

from .traffic import PORT

# From <linux/rdgram.h>.
NATIVE, RDS, UDP = 1, 2, 3
SOL_RDGRAM, RDGRAM_PEER_TIMEOUT, RDGRAM_GROUP_PATIENCE = 318, 3, 11

# Bounds each blocking call. Only a failing test waits this long.
CALL_TIMEOUT_SECONDS = 15
ONE_DAY_MS = 86_400_000
FILE_INDEXES = itertools.count()


@dataclass(frozen=True)
class Family:
    """An IP address family, with the lab's addresses for it."""
    name: str
    wildcard: str
    group: str
    prefix_length: int
    address_flags: str

    def __str__(self) -> str:
        return self.name

    def make_address(self, host_number: int, rail: int = 0) -> str:
        """Return the address of host_number in the subnet of rail."""
        return (address4 if self is IPV4 else address6)(host_number, rail)

    def format_add(self, address: str) -> str:
        return f"ip address add {address}/{self.prefix_length} dev eth0 {self.address_flags}"

    def format_delete(self, address: str) -> str:
        return f"ip address delete {address}/{self.prefix_length} dev eth0"


IPV4 = Family("ipv4", "0.0.0.0", "233.252.0.1", 24, "")
IPV6 = Family("ipv6", "::", "ff3e::db8:0:1", 64, "nodad")
FAMILIES = (IPV4, IPV6)


class Driver:
    """The process that holds a guest's sockets. Unloading the module kills it."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self.path = guest.config.directory / f"commands-{next(FILE_INDEXES)}"
        self.path.touch()
        timeout_ms = 1000 * CALL_TIMEOUT_SECONDS * guest.config.slowdown
        self.job = guest.start(
            f"exec build/selftests/socket_driver /run/lab/{self.path.name} {timeout_ms}")
        self.command_count = 0

    def get_replies(self) -> list[str]:
        assert self.job.status is None, self.job.output
        return [line for line in self.job.output.split("\n")[:-1] if not line.startswith("#")]

    def execute(self, *words: object) -> list[str]:
        """Run one command. Return its results, followed by "ok" or the name of an errno."""
        with self.path.open("a") as file:
            file.write(" ".join(map(str, words)) + "\n")
        self.command_count += 1
        self.job.wait_for(lambda: len(self.get_replies()) == self.command_count,
                          self.guest.timeout)
        return self.get_replies()[-1].split()


def start_drivers(lab: Lab) -> list[Driver]:
    return [Driver(guest) for guest in lab.guests]


class Socket:
    """Methods named try_* return "ok" or the name of an errno. The others must succeed."""

    def __init__(self, driver: Driver, host: str = "", port: int = 0, protocol: int = NATIVE,
                 device: str = "") -> None:
        self.driver = driver
        self.fd = int(driver.execute("open", 0, protocol)[0])
        if device:
            self.call("device", device)
        if host:
            self.call("bind", host, port)

    def try_call(self, command: str, *arguments: object) -> str:
        return self.driver.execute(command, self.fd, *arguments)[-1]

    def call(self, command: str, *arguments: object) -> list[str]:
        *results, status = self.driver.execute(command, self.fd, *arguments)
        assert status == "ok", f"guest {self.driver.guest.number}: {command}{arguments}: {status}"
        return results

    def set_timeouts(self, milliseconds: int) -> None:
        """Overrides peer_timeout_ms, for hosts and for group members."""
        for option in (RDGRAM_PEER_TIMEOUT, RDGRAM_GROUP_PATIENCE):
            self.call("option", SOL_RDGRAM, option, milliseconds)

    def shrink_receive_buffer(self) -> None:
        """Set the receive buffer to 8 KiB, so that it holds only one larger datagram."""
        self.call("option", socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)

    def send(self, host: str, first: int, count: int = 1, size: int = 100,
             port: int = PORT) -> None:
        """Send count datagrams, with sequence numbers that start at first."""
        self.call("send", host, port, first, count, size)

    def deliver(self, host: str, first: int, count: int = 1, size: int = 100,
                port: int = PORT) -> None:
        """Like send(), and then wait until the datagrams are delivered."""
        self.send(host, first, count, size, port)
        self.call("flush")

    def try_deliver(self, host: str, sequence: int) -> str:
        status = self.try_call("send", host, PORT, sequence, 1, 100)
        return self.try_flush() if status == "ok" else status

    def try_flush(self) -> str:
        return self.try_call("flush")

    def receive(self, count: int = 1) -> list[int | str]:
        """Make count blocking calls. Return a sequence number or an errno name for each."""
        return parse_results(self.call("receive", count))

    def drain(self) -> list[int | str]:
        """Like receive(), but read without blocking until the queue is empty."""
        return parse_results(self.call("drain"))

    def expect_queued(self, *expected: int | str) -> None:
        results = self.drain()
        assert results == list(expected), \
            f"guest {self.driver.guest.number} received {results}, expected {list(expected)}"

    def expect_flush(self, expected: str) -> None:
        status = self.try_flush()
        assert status == expected, f"flush returned {status}, expected {expected}"

    def expect_source(self, expected: str) -> None:
        """Check the source address of the last datagram that this socket's driver received."""
        source, = self.call("source")
        assert source == expected, f"the source is {source}, expected {expected}"

    def wait_for_error(self) -> None:
        self.call("poll")

    def expect_events(self, *expected: str) -> None:
        events = [self.call("event")[0] for _ in expected]
        assert events == list(expected), f"the events are {events}, expected {list(expected)}"

    def wait_for_event(self, expected: str) -> None:
        while self.call("event") != [expected]:
            pass


def parse_results(words: list[str]) -> list[int | str]:
    return [int(word) if word.isdigit() else word for word in words]


def open_receiver(driver: Driver, family: Family, port: int = PORT) -> Socket:
    return Socket(driver, family.wildcard, port)


def open_member(driver: Driver, family: Family, source: str) -> Socket:
    member = Socket(driver, family.group, PORT)
    member.call("join", source, PORT)
    return member


def open_watcher(driver: Driver, host: str) -> Socket:
    """Watch host and wait for "up". A slow first connection may give an initial "down"."""
    watcher = Socket(driver)
    watcher.call("watch", host)
    watcher.wait_for_event("up")
    return watcher


def repeat_until(lab: Lab, attempt: Callable[[int], bool], description: str) -> int:
    """Call attempt with 1, 2 and so on, and return the first argument that succeeds."""
    deadline = time.monotonic() + CALL_TIMEOUT_SECONDS * lab.config.slowdown
    index = 1
    while not attempt(index):
        assert time.monotonic() < deadline, f"timed out after {index} attempts: {description}"
        index += 1
    return index
