# SPDX-License-Identifier: GPL-2.0
"""The process that emulates every guest's RDMA adapters. See Documentation/adapter.rst."""

import contextlib
import itertools
import os
import shlex
import socket
import subprocess
from dataclasses import dataclass

from .config import ADAPTER_SOURCE, Config, LabError
from .qemu import set_parent_death_signal

HIGHEST_PRIORITY = -20


@dataclass
class Attachment:
    """The descriptors that connect one guest to the adapter."""
    memory_fd: int
    qemu_sockets: list[socket.socket]
    adapter_sockets: list[socket.socket]

    @classmethod
    def create(cls, config: Config) -> "Attachment":
        memory_fd = os.memfd_create("guest")
        os.ftruncate(memory_fd, config.memory << 20)
        pairs = [socket.socketpair() for _ in range(config.total_rails)]
        return cls(memory_fd, [pair[0] for pair in pairs], [pair[1] for pair in pairs])

    def close(self) -> None:
        os.close(self.memory_fd)
        for connection in self.qemu_sockets + self.adapter_sockets:
            connection.close()


def build_adapter(config: Config) -> None:
    if status := subprocess.run([ADAPTER_SOURCE / "build.sh", config.kernel]).returncode:
        raise LabError(f"`adapter/build.sh {config.kernel}` exited with {status}")


def get_load_script(config: Config) -> str:
    """Returns a guest's script that loads the driver, but binds no device to it."""
    directory = shlex.quote(str(config.adapter_directory))
    parameters = " ".join(f"{name}=1" for name in config.profiles)
    lines = ["modprobe ib_core", "echo 0 > /sys/bus/pci/drivers_autoprobe",
             f"insmod {directory}/guest/emu_rdma.ko {parameters}"]
    if config.driver == "infiniband":
        lines.append(f"[ -d /sys/module/ib_ipoib ] || insmod {directory}/ipoib/ib_ipoib.ko"
                     if config.kernel == "debug" else "modprobe ib_ipoib")
    return "\n".join(lines)


class Adapter:
    def __init__(self, config: Config) -> None:
        build_adapter(config)
        self.config = config
        self.vector_count = config.vectors or config.cpus
        self.attachments = {guest: Attachment.create(config)
                            for guest in range(1, config.guests + 1)}
        self.log = config.directory / "adapter.log"
        self.process = self.start_process()
        # Hardware does not wait for a CPU. This needs privilege.
        with contextlib.suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, self.process.pid, HIGHEST_PRIORITY)

    def start_process(self) -> "subprocess.Popen[str]":
        command = [str(self.config.adapter_directory / "adapter"), self.config.driver,
                   str(self.vector_count), str(self.config.seed)]
        fds = []
        for guest, attachment in self.attachments.items():
            for rail, connection in enumerate(attachment.adapter_sockets):
                command.append(f"{guest},{rail},{self.config.get_fabric(rail)},"
                               f"{attachment.memory_fd},{connection.fileno()}")
                fds += [attachment.memory_fd, connection.fileno()]
        with self.log.open("w") as log:
            return subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True,
                pass_fds=fds, start_new_session=True, preexec_fn=set_parent_death_signal)

    def get_qemu_fds(self, guest: int) -> list[int]:
        attachment = self.attachments[guest]
        return [attachment.memory_fd, *map(socket.socket.fileno, attachment.qemu_sockets)]

    def get_qemu_arguments(self, guest: int) -> list[str]:
        memory_fd, *socket_fds = self.get_qemu_fds(guest)
        arguments = ["-object", f"memory-backend-file,id=ram,size={self.config.memory}M,"
                     f"mem-path=/proc/self/fd/{memory_fd},share=on",
                     "-machine", "memory-backend=ram,max-ram-below-4g=2G"]
        for rail, fd in enumerate(socket_fds):
            # One vector more, for commands and asynchronous events.
            arguments += ["-chardev", f"socket,id=adapter{rail},fd={fd}", "-device",
                          f"ivshmem-doorbell,chardev=adapter{rail},vectors={self.vector_count + 1}"]
        return arguments

    def check_running(self) -> None:
        if (status := self.process.poll()) is not None:
            raise LabError(f"the adapter exited with {status}: {self.log.read_text()}")

    def execute(self, action: str, guest: int, rail: int) -> None:
        """Applies one of the actions of adapter/host/control.c to a port."""
        assert self.process.stdin and self.process.stdout
        self.check_running()
        print(action, guest, rail, file=self.process.stdin, flush=True)
        if (reply := self.process.stdout.readline().strip()) != "ok":
            raise LabError(f"adapter command `{action} {guest} {rail}` failed: {reply}")

    def set_subnet_administrator(self, rail: int, running: bool) -> None:
        """While stopped, it answers no query. When it starts, every port must register again."""
        for guest, other in itertools.product(self.attachments, range(self.config.total_rails)):
            if self.config.get_fabric(other) == self.config.get_fabric(rail):
                self.execute("start-sa" if running else "stop-sa", guest, other)

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()
        for attachment in self.attachments.values():
            attachment.close()
