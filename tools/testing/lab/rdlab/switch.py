# SPDX-License-Identifier: GPL-2.0
"""The rails' Ethernet segments: Unix sockets that carry length-prefixed Ethernet frames."""

import selectors
import socket
import threading

from .config import Config

PORT_BUFFER_BYTES = 4 << 20


class Port:
    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.connection = connection
        self.rx_buffer = bytearray()
        self.tx_buffer = bytearray()

    def pop_frame(self) -> bytes | None:
        size = 4 + int.from_bytes(self.rx_buffer[:4], "big")
        if len(self.rx_buffer) < size:
            return None
        frame = bytes(self.rx_buffer[:size])
        del self.rx_buffer[:size]
        return frame


class Switch(threading.Thread):
    """A learning switch. It drops frames for a full port, and exits when no port is left."""

    def __init__(self, connections: list[socket.socket]) -> None:
        super().__init__(daemon=True)
        self.ports = [Port(connection) for connection in connections]
        self.port_by_mac: dict[bytes, Port] = {}
        self.selector = selectors.DefaultSelector()
        for port in self.ports:
            self.selector.register(port.connection, selectors.EVENT_READ, port)

    def forward_frame(self, frame: bytes, ingress: Port) -> None:
        self.port_by_mac[frame[10:16]] = ingress
        egress = self.port_by_mac.get(frame[4:10])
        for port in [egress] if egress else self.ports:
            if port is not ingress and len(port.tx_buffer) < PORT_BUFFER_BYTES:
                port.tx_buffer += frame

    def handle_events(self, port: Port, events: int) -> None:
        if events & selectors.EVENT_WRITE:
            del port.tx_buffer[:port.connection.send(port.tx_buffer)]
        if events & selectors.EVENT_READ:
            data = port.connection.recv(1 << 18)
            if not data:
                raise ConnectionResetError
            port.rx_buffer += data
            while frame := port.pop_frame():
                self.forward_frame(frame, port)

    def remove_port(self, port: Port) -> None:
        self.selector.unregister(port.connection)
        self.ports.remove(port)
        port.connection.close()

    def run(self) -> None:
        while self.ports:
            for key, events in self.selector.select():
                try:
                    self.handle_events(key.data, events)
                except ConnectionError:
                    self.remove_port(key.data)
            for port in self.ports:
                write_event = selectors.EVENT_WRITE if port.tx_buffer else 0
                self.selector.modify(port.connection, selectors.EVENT_READ | write_event, port)


def create_segment(port_count: int) -> list[socket.socket]:
    """Returns one socket for each port. Two ports are connected directly, which is faster."""
    if port_count == 2:
        return list(socket.socketpair())
    pairs = [socket.socketpair() for _ in range(port_count)]
    Switch([switch_end for switch_end, _ in pairs]).start()
    return [guest_end for _, guest_end in pairs]


def create_rails(config: Config) -> list[list[socket.socket]]:
    """Returns each rail's sockets, one for each guest."""
    if not config.joined_rails:
        return [create_segment(config.guests) for _ in range(config.total_rails)]
    cables = create_segment(config.guests * config.total_rails)
    return [cables[rail::config.total_rails] for rail in range(config.total_rails)]
