#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""client.py HOST PORT WORD...: sends each word, and prints its echo."""

import asyncio
import os
import socket
import sys
from pathlib import Path

FAMILY_PATH = Path("/sys/module/rdgram/parameters/family")
MAX_DATAGRAM = 16 << 20


def open_rdgram_socket(address_family: int) -> socket.socket:
    """Python parses addresses by the object's family, so wrap the descriptor as address_family."""
    descriptor = socket.socket(int(FAMILY_PATH.read_text()), socket.SOCK_DGRAM).detach()
    return socket.socket(address_family, socket.SOCK_DGRAM, 0, descriptor)


async def request_echoes(host: str, port: int, words: list[str]) -> None:
    loop = asyncio.get_running_loop()
    family, _, _, _, server = (await loop.getaddrinfo(host, port, type=socket.SOCK_DGRAM))[0]
    with open_rdgram_socket(family) as sock:
        sock.setblocking(False)
        # On a connected socket, a receive returns the error of a failed send.
        await loop.sock_connect(sock, server)
        for word in words:
            await loop.sock_sendall(sock, os.fsencode(word))
            print(os.fsdecode(await loop.sock_recv(sock, MAX_DATAGRAM)))


if len(sys.argv) < 4 or not sys.argv[2].isdecimal() or not 0 < int(sys.argv[2]) < 65536:
    sys.exit("usage: client.py HOST PORT WORD...")
if not FAMILY_PATH.exists():
    sys.exit("client.py: the rdgram module is not loaded")
try:
    asyncio.run(request_echoes(sys.argv[1], int(sys.argv[2]), sys.argv[3:]))
except OSError as error:
    sys.exit(f"client.py: {error}")
