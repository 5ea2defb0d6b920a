# SPDX-License-Identifier: GPL-2.0
"""One emulated host."""

import os
import shlex
import socket
from pathlib import Path

from . import qemu
from .adapter import Adapter, get_load_script
from .config import ADAPTER_SOURCE, CHECKOUT, Config, LabError, address4, address6
from .console import Console
from .job import Job, wait_until

TIMEOUT_SECONDS = 60

LOAD = 'insmod "$LAB_MODULE"'

# Kills every other job, and unloads the module. Each job is a session; kernel threads and init
# have session ID 0.
UNLOAD = """
read -r _ _ _ _ _ own_session _ < /proc/self/stat
killed=
for task in /proc/[0-9]*; do
    read -r pid _ _ _ _ session _ < "$task/stat" || continue
    [ "$session" = 0 ] || [ "$session" = "$own_session" ] || ! kill -KILL "$pid" ||
        killed="$killed $task"
done 2> /dev/null
for task in $killed; do
    while [ -e "$task" ] && /lab/busybox grep -qs '^State:.[^Z]' "$task/status"; do sleep 0.1; done
done
if [ -d /sys/module/rdgram ]; then
    until read -r refcount < /sys/module/rdgram/refcnt && [ "$refcount" = 0 ]; do
        sleep 0.1
    done
    rmmod rdgram
fi"""

# kmemleak ignores objects under five seconds old, and reports one only if
# two scans find it unchanged.
SCAN_FOR_LEAKS = """
cd /sys/kernel/debug; [ -e kmemleak ] || exit 0
echo scan > kmemleak; sleep 5; echo scan > kmemleak
head -n 100 kmemleak > /dev/console"""


class Guest:
    def __init__(self, config: Config, number: int, initramfs: Path,
                 cables: list[socket.socket], adapter: Adapter | None = None) -> None:
        self.config = config
        self.adapter = adapter
        self.number = number
        self.timeout = TIMEOUT_SECONDS * config.slowdown
        self.directory = config.directory / f"guest{number}"
        self.directory.mkdir()
        self.console = Console(self.directory / "console.log")
        self.console.path.touch()
        self.write_environment()
        for fifo_name in ("jobs.in", "jobs.out"):
            os.mkfifo(self.directory / fifo_name)

        command = qemu.get_machine_command(config, number, initramfs)
        command += qemu.get_share_arguments("host", Path("/"))
        command += qemu.get_share_arguments("checkout", CHECKOUT)
        command += qemu.get_share_arguments("lab", config.directory, writable=True)
        for rail, cable in enumerate(cables):
            command += qemu.get_nic_arguments(number, rail, cable, config)
        fds = [cable.fileno() for cable in cables]
        if adapter:
            command += adapter.get_qemu_arguments(number)
            fds += adapter.get_qemu_fds(number)
        self.qemu = qemu.Qemu(command, self.directory, fds)

    def write_environment(self) -> None:
        peer = self.number % self.config.guests + 1
        userspace = CHECKOUT / "build/userspace"
        adapter_path = f"{ADAPTER_SOURCE}/bin:" if self.adapter else ""
        variables = {
            "PATH": f"/lab/bin:{adapter_path}{userspace}:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/tmp", "PS1": r"\h:\w# ",
            "LAB_CHECKOUT": CHECKOUT, "LAB_MODULE": self.config.module_file,
            "LAB_GUESTS": self.config.guests, "LAB_SLOWDOWN": self.config.slowdown,
            "LAB_SEED": self.config.seed,
            "LAB_ADDR": self.address4(), "LAB_ADDR6": self.address6(),
            "LAB_PEER": address4(peer), "LAB_PEER6": address6(peer),
        }
        (self.directory / "env").write_text("".join(
            f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items()))

    def address4(self, rail: int = 0) -> str:
        return address4(self.number, rail)

    def address6(self, rail: int = 0) -> str:
        return address6(self.number, rail)

    def start(self, script: str) -> Job:
        return Job(self.directory, script)

    def run(self, script: str) -> str:
        """Runs script under `set -e`, and returns its output. Raises LabError if it fails."""
        return self.start(f"set -e; {script}").result(self.timeout)

    def wait_until(self, test: str) -> None:
        self.run(f"until {test}; do sleep 0.1; done")

    def wait_until_bound(self) -> None:
        """Waits for the only `rdgram cat --listen`, which sleeps once it is bound."""
        self.wait_until("[ $(cat /sys/kernel/rdgram/stats/live_sockets) != 0 ] && "
                        "grep -qs '(rdgram) S' /proc/[0-9]*/stat")

    def add_device_command(self, rail: int = 0) -> str:
        if self.adapter:
            return f"adapter-rail add {rail}"
        driver = self.config.driver
        return f"rdma link add {driver}{rail} type {driver} netdev eth{rail}"

    def add_device(self, rail: int = 0) -> None:
        self.run(self.add_device_command(rail))

    def remove_device_command(self, rail: int = 0) -> str:
        if self.adapter:
            return f"adapter-rail remove {rail}"
        return f"rdma link delete {self.config.driver}{rail}"

    def remove_device(self, rail: int = 0) -> None:
        self.run(self.remove_device_command(rail))

    def reset_device(self, rail: int = 0) -> None:
        """Gives the emulated adapter a fatal error, and recovers by rebinding its driver."""
        if not self.adapter:
            raise LabError(f"cannot reset a device of --driver {self.config.driver}")
        self.adapter.execute("fail", self.number, rail)
        self.run(f"{self.remove_device_command(rail)}; {self.add_device_command(rail)}")

    def get_tx_bytes_path(self, rail: int) -> str:
        """Returns the guest's file that counts the bytes of RDMA traffic sent on rail."""
        if self.adapter:
            return f"/sys/class/infiniband/{self.config.driver}{rail}/tx_bytes"
        return f"/sys/class/net/eth{rail}/statistics/tx_bytes"

    def load_module(self, parameters: str = "") -> None:
        self.run(f"{LOAD} {parameters}")

    def unload_module(self) -> None:
        """Kills every job, and unloads the module."""
        self.run(UNLOAD)

    def address_script(self, rail: int) -> str:
        return "\n".join([f"echo 0 > /proc/sys/net/ipv6/conf/eth{rail}/accept_dad",
                          f"echo 1 > /proc/sys/net/ipv6/conf/eth{rail}/keep_addr_on_down",
                          "ip -batch - << END",
                          f"link set eth{rail} mtu {self.config.mtu} up",
                          f"address add {self.address4(rail)}/24 dev eth{rail}",
                          f"address add {self.address6(rail)}/64 dev eth{rail} nodad",
                          f"address add fe80::{self.number}/64 dev eth{rail} nodad",
                          "END",
                          f"tc qdisc replace dev eth{rail} root netem limit 100000"
                          if self.config.netem else ""])

    def get_set_up_script(self) -> str:
        lines = ["set -e", "ip link set lo up"]
        if self.adapter:
            lines.append(get_load_script(self.config))
        elif self.config.driver != "none":
            lines.append("modprobe rdma_rxe")
        for rail in range(self.config.total_rails):
            lines.append(self.address_script(rail))
            if self.config.driver != "none" and rail < self.config.rails:
                lines.append(self.add_device_command(rail))
        lines.append("modprobe rdma_ucm")
        if self.config.module:
            lines.append(LOAD)
        return "\n".join(lines)

    def set_up(self) -> Job:
        """Waits for the boot, and starts configuring the guest."""
        def has_booted() -> bool:
            self.qemu.check_running()
            return (self.directory / "ready").exists()

        if not wait_until(has_booted, self.timeout, self.console):
            raise self.console.make_error(f"guest {self.number} did not boot in {self.timeout} s")
        return self.start(self.get_set_up_script())

    def tear_down(self) -> Job:
        """Starts unloading the module, so that leaks are reported."""
        return self.start(f"set -e\n{UNLOAD}\n{SCAN_FOR_LEAKS}")

    def set_link(self, rail: int, up: bool) -> None:
        """Sets this guest's carrier on rail. Other guests keep theirs, and see only packet loss.

        QEMU passes a backend's state on to its interface, but not the reverse. A backend that
        stays up stops reading while the guest is not running, which blocks the senders' rings.
        """
        self.qemu.monitor("set_link", name=f"cable{rail}", up=up)
        if self.adapter:
            self.adapter.execute("plug" if up else "unplug", self.number, rail)

    def set_links(self, up: bool) -> None:
        for rail in range(self.config.total_rails):
            self.set_link(rail, up)

    def pause(self) -> None:
        """Stops the guest's CPUs. Packets that are sent to it meanwhile are dropped."""
        self.set_links(False)
        self.qemu.monitor("stop")

    def resume(self) -> None:
        self.set_links(True)
        self.qemu.monitor("cont")

    def reboot(self) -> None:
        """Resets the machine, and waits until the guest is set up again.

        The links stay down meanwhile. An interface that is not up yet would not drop
        packets but leave them in their senders' rings, and ib_cm reports that after 10 s.
        """
        self.pause()
        (self.directory / "ready").unlink()
        if self.adapter:
            for rail in range(self.config.total_rails):
                self.adapter.execute("reset", self.number, rail)
        self.qemu.monitor("system_reset")
        self.qemu.monitor("cont")
        self.set_up().result(self.timeout)
        self.set_links(True)
