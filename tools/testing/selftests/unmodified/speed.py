# SPDX-License-Identifier: GPL-2.0
"""The plain stream of ../speed.c as a Python RDS program.

Usage: speed.py SIZE receive|send LOCAL_HOST [REMOTE_HOST]
"""

import errno
import socket
import sys
import time

PORT = 20000
BUFFER_BYTES = 2 << 20
SO_SNDBUFFORCE, SO_RCVBUFFORCE = 32, 33


def measure_rate(sock: socket.socket, buffer: bytearray, seconds: float) -> float:
    count, start = 0, time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        for _ in range(20):
            sock.recv_into(buffer)
        count += 20
    return count / elapsed


def send_forever(sock: socket.socket, buffer: bytearray, remote_host: str) -> None:
    while True:
        try:
            sock.sendto(buffer, (remote_host, PORT))
        except OSError as error:
            if error.errno != errno.ENOBUFS:
                raise
            time.sleep(0.0001)


def main(size: str, role: str, local_host: str, remote_host: str = "") -> None:
    buffer = bytearray(int(size))
    sock = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    for option in (SO_SNDBUFFORCE, SO_RCVBUFFORCE):
        sock.setsockopt(socket.SOL_SOCKET, option, BUFFER_BYTES)
    sock.bind((local_host, PORT))
    print("bound", flush=True)
    if role == "send":
        send_forever(sock, buffer, remote_host)
    sock.recv_into(buffer)
    measure_rate(sock, buffer, 0.3)
    print(round(measure_rate(sock, buffer, 1)))


main(*sys.argv[1:])
