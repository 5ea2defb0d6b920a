# SPDX-License-Identifier: GPL-2.0
"""One QEMU process and its monitor."""

import ctypes
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

from .config import CACHE, Config, LabError

# The default machine computes its interrupt routes in ACPI, which takes the debug kernel minutes.
QEMU = ["qemu-system-x86_64", "-machine", "q35,sata=off,smbus=off", "-nodefaults",
        "-no-user-config", "-display", "none"]
KVM = ["-accel", "kvm", "-cpu", "host"]
# With --count-instructions, each takes 8 ns. That is near TCG's real speed, so a guest's busy time
# keeps its proportion to its idle time, which is real time and has a resolution of only 10 ms.
INSTRUCTION_TIME_SHIFT = 3
# QEMU 7.2 can corrupt EFLAGS around cmpxchg16b, which shows as a rare double fault in kmalloc.
TCG_CPU = ["-cpu", "qemu64,-cx16"]
TCG = ["-accel", "tcg,thread=multi", *TCG_CPU]
COUNTING_TCG = ["-accel", "tcg", "-icount", f"shift={INSTRUCTION_TIME_SHIFT}", *TCG_CPU]
KERNEL_ARGUMENTS = ("console=ttyS0 loglevel=5 oops=panic tsc=reliable no_timer_check "
                    "mitigations=off net.ifnames=0 kmemleak=on cryptomgr.notests "
                    "pty.legacy_count=0")
PR_SET_PDEATHSIG = 1


def can_boot_with_kvm(kernel: Path) -> bool:
    """Boots kernel without a root filesystem. Success is the panic about the missing root."""
    command = [*QEMU, *KVM, "-m", "512", "-no-reboot", "-serial", "stdio", "-kernel", str(kernel),
               "-append", "console=ttyS0 quiet panic=-1"]
    try:
        process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True,
                                 timeout=10)
    except subprocess.TimeoutExpired:
        return False
    return b"Kernel panic" in process.stdout and b"root" in process.stdout


def get_accelerator_arguments(kernel: Path) -> list[str]:
    """Tests KVM once, as /dev/kvm can open and yet fail to run a kernel, e.g. when nested."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return TCG
    cached_result = CACHE / f"accelerator-{os.uname().release}"
    if not cached_result.exists():
        cached_result.write_text("kvm" if can_boot_with_kvm(kernel) else "tcg")
    return KVM if cached_result.read_text().strip() == "kvm" else TCG


def get_share_arguments(tag: str, path: Path, writable: bool = False) -> list[str]:
    escaped = str(path).replace(",", ",,")
    return ["-virtfs", f"local,mount_tag={tag},path={escaped},security_model=none,"
            f"multidevs=remap,readonly={'off' if writable else 'on'}"]


def get_nic_arguments(guest: int, rail: int, cable: socket.socket, config: Config) -> list[str]:
    # Linux 7.3's rxe frees packets with interrupts off, which the page pool behind
    # mergeable buffers does not allow.
    mergeable = "off" if config.kernel == "debug" else "on"
    return ["-netdev", f"socket,id=cable{rail},fd={cable.fileno()}",
            "-device", f"virtio-net-pci,id=rail{rail},netdev=cable{rail},romfile=,speed=10000,"
            f"mac=02:00:00:00:{rail:02x}:{guest:02x},host_mtu={config.mtu},rx_queue_size=1024,"
            f"mrg_rxbuf={mergeable}"]


def get_machine_command(config: Config, guest: int, initramfs: Path) -> list[str]:
    kernel = config.kernel_directory / "vmlinuz"
    if config.count_instructions and config.cpus != 1:
        raise LabError(f"--count-instructions needs --cpus 1, not {config.cpus}")
    accelerator = COUNTING_TCG if config.count_instructions else get_accelerator_arguments(kernel)
    return [*QEMU, *accelerator,
            "-smp", str(config.cpus), "-m", str(config.memory),
            "-kernel", str(kernel), "-initrd", str(initramfs),
            "-append", f"{KERNEL_ARGUMENTS} {config.kernel_arguments} LAB_GUEST={guest}",
            "-serial", "file:console.log", "-serial", "pipe:jobs",
            "-serial", "unix:shell,server=on,wait=off", "-qmp", "stdio"]


def set_parent_death_signal() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Qemu:
    def __init__(self, command: list[str], directory: Path, fds: list[int]) -> None:
        self.log = directory / "qemu.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
                text=True, pass_fds=fds, start_new_session=True, preexec_fn=set_parent_death_signal)
        self.monitor("qmp_capabilities")

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise LabError(f"QEMU exited: {self.log.read_text()}")

    def monitor(self, command: str, **arguments: object) -> None:
        assert self.process.stdin and self.process.stdout
        self.check_running()
        print(json.dumps({"execute": command, "arguments": arguments}),
              file=self.process.stdin, flush=True)
        for reply in map(json.loads, self.process.stdout):
            if "error" in reply:
                raise LabError(f"QMP command {command} failed: {reply['error']['desc']}")
            if "return" in reply:
                return
        self.process.wait()
        self.check_running()

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()
