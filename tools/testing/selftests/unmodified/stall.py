# SPDX-License-Identifier: GPL-2.0
"""UDP echo servers, and clients that stop reading or read slowly. Usage: stall.py ROLE HOST PORT"""

import socket
import sys
import time
from typing import Any

PAYLOAD_BYTES = 1000
# More than UDP's default send buffer and a client's receive buffer hold together.
REQUEST_COUNT = 400
CLIENT_BUFFER_BYTES = 32 << 10


def run_blocking() -> None:
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sock.bind(address)
    print("bound", flush=True)
    while True:
        sock.sendto(*sock.recvfrom(PAYLOAD_BYTES))


def run_asyncio() -> None:
    import asyncio

    class Echo(asyncio.DatagramProtocol):
        def connection_made(self, transport: Any) -> None:
            self.transport = transport
            print("bound", flush=True)

        def datagram_received(self, data: bytes, source: Any) -> None:
            self.transport.sendto(data, source)

    loop = asyncio.new_event_loop()
    loop.run_until_complete(loop.create_datagram_endpoint(Echo, address))
    loop.run_forever()


def send_requests(count: int) -> socket.socket:
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sock.connect(address)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, CLIENT_BUFFER_BYTES // 2)
    for number in range(count):
        sock.send(number.to_bytes(PAYLOAD_BYTES))
    return sock


def run_stopped() -> None:
    """Prints the longest time that a second client waits for a reply, in seconds."""
    delays = []
    with send_requests(REQUEST_COUNT), send_requests(0) as other:
        for _ in range(20):
            start = time.monotonic()
            other.send(b"x")
            other.recv(1)
            delays.append(time.monotonic() - start)
            time.sleep(0.1)
    print(max(delays))


def run_slow() -> None:
    """For two seconds, it reads too little for the sender to be granted any space."""
    sock = send_requests(REQUEST_COUNT)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * CLIENT_BUFFER_BYTES)
    for number in range(REQUEST_COUNT):
        assert int.from_bytes(sock.recv(PAYLOAD_BYTES)) == number
        time.sleep(0.1 if number < 20 else 0)


role, host, port = sys.argv[1:]
address = (host, int(port))
globals()[f"run_{role}"]()
