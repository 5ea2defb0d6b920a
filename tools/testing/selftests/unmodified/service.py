# SPDX-License-Identifier: GPL-2.0
"""One node of a service over UDP or RDS, which sends requests to the others and answers theirs.

Usage: service.py udp|rds PORT OWN_HOST OTHER_HOST...

It exits if a request is lost while the other node is running, or if RDS's order is broken.
"""

import itertools
import os
import select
import socket
import struct
import sys
import time
from dataclasses import dataclass, field

# The request's number, and in a reply also the server's process ID and its uptime.
MESSAGE = struct.Struct("QQd")
PERIOD_SECONDS = 0.05 * int(os.environ["LAB_SLOWDOWN"])


@dataclass
class Server:
    pid: int = 0
    send_times: dict[int, float] = field(default_factory=dict)

    def handle_reply(self, number: int, pid: int, uptime: float) -> None:
        if number not in self.send_times:
            return
        send_time = self.send_times.pop(number)
        if pid != self.pid:
            self.pid, start_time = pid, time.monotonic() - uptime
            self.send_times = {number: sent for number, sent in self.send_times.items()
                               if sent > start_time}
        tolerance = 0 if protocol == "rds" else 10 * PERIOD_SECONDS
        assert min(self.send_times.values(), default=send_time) >= send_time - tolerance, \
            f"request {min(self.send_times)} has no reply, but {number} has"


def open_socket(own_port: int) -> socket.socket:
    sock = (socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) if protocol == "rds"
            else socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    sock.bind((own_host, own_port))
    sock.setblocking(False)
    return sock


def handle_datagram(sock: socket.socket) -> None:
    try:
        data, source = sock.recvfrom(MESSAGE.size)
    except BlockingIOError:
        return
    number, pid, uptime = MESSAGE.unpack(data)
    if sock is server_socket:
        sock.sendto(MESSAGE.pack(number, os.getpid(), time.monotonic() - start_time), source)
    else:
        servers[source[0]].handle_reply(number, pid, uptime)


protocol, port_text, own_host, *other_hosts = sys.argv[1:]
port = int(port_text)
servers = {host: Server() for host in other_hosts}
client_socket, server_socket = open_socket(port + 1), open_socket(port)
start_time = time.monotonic()
print("bound", flush=True)
for request_number in itertools.count(os.getpid() << 32):
    for host, server in servers.items():
        server.send_times[request_number] = time.monotonic()
        client_socket.sendto(MESSAGE.pack(request_number, 0, 0), (host, port))
    deadline = time.monotonic() + PERIOD_SECONDS
    while (timeout := deadline - time.monotonic()) > 0:
        for ready_socket in select.select([server_socket, client_socket], [], [], timeout)[0]:
            handle_datagram(ready_socket)
    if request_number % 16 == 0 and all(len(server.send_times) < 3 for server in servers.values()):
        print("answered by", *(server.pid for server in servers.values()), flush=True)
