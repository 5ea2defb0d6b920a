# SPDX-License-Identifier: GPL-2.0
"""A lab's configuration, addresses and file locations."""

import argparse
import functools
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
CHECKOUT = SOURCE.parents[2]
CACHE = Path(os.environ.get("RDGRAM_CACHE") or Path.home() / ".cache/rdgram")
ADAPTER_SOURCE = SOURCE.parent / "adapter"

ADAPTER_DRIVERS = ("roce", "infiniband")
ADAPTER_PROFILES = ("no_local_inv", "short_inline", "three_sges", "late_read", "slow_commands")
DOCUMENTATION_SUBNETS = ("192.0.2", "198.51.100", "203.0.113")


class LabError(Exception):
    """A guest hung, crashed, logged a kernel report or failed a command."""


def address4(guest: int, rail: int = 0) -> str:
    if rail < len(DOCUMENTATION_SUBNETS):
        return f"{DOCUMENTATION_SUBNETS[rail]}.{guest}"
    return f"198.18.{rail}.{guest}"


def address6(guest: int, rail: int = 0) -> str:
    return f"2001:db8:{rail}::{guest}" if rail else f"2001:db8::{guest}"


@functools.cache
def fetch_kernel(name: str) -> Path:
    process = subprocess.run([SOURCE / "kernel.sh", name], stdout=subprocess.PIPE, text=True)
    if process.returncode:
        raise LabError(f"`kernel.sh {name}` exited with {process.returncode}")
    return Path(process.stdout.strip())


@dataclass(frozen=True)
class Config:
    kernel: str = "6.12"
    guests: int = 2
    rails: int = 1
    spare_rails: int = 0
    joined_rails: bool = False
    netem: bool = False
    cpus: int = 1
    memory: int = 1536
    driver: str = "rxe"
    vectors: int = 0
    profiles: Sequence[str] = ()
    mtu: int = 9000
    module: bool = True
    name: str = "default"
    count_instructions: bool = False

    @property
    def total_rails(self) -> int:
        return self.rails + self.spare_rails

    def get_fabric(self, rail: int) -> int:
        """Returns the index of the Ethernet segment or InfiniBand subnet that rail is on."""
        return 0 if self.joined_rails else rail

    @property
    def kernel_arguments(self) -> str:
        """What the guests' command line has besides the lab's own arguments."""
        return os.environ.get("LAB_KERNEL_ARGUMENTS", "")

    @property
    def has_adapter(self) -> bool:
        return self.driver in ADAPTER_DRIVERS

    @property
    def is_roce(self) -> bool:
        return self.driver in ("rxe", "roce")

    @property
    def has_block_devices(self) -> bool:
        return self.kernel != "debug"

    @property
    def can_move_rail(self) -> bool:
        """Whether the module uses a rail whose interface has moved to another namespace."""
        return self.driver == "roce" or (self.kernel == "debug" and self.driver != "infiniband")

    @property
    def seed(self) -> int:
        """The seed for tests that use random numbers."""
        return int(os.environ.get("LAB_SEED") or 1)

    @property
    def directory(self) -> Path:
        """The directory for logs and job files. Guests mount it at /run/lab."""
        return CHECKOUT / "build/lab" / self.name

    @property
    def kernel_directory(self) -> Path:
        return fetch_kernel(self.kernel)

    @property
    def module_file(self) -> Path:
        return CHECKOUT / "build" / self.kernel / "rdgram.ko"

    @property
    def adapter_directory(self) -> Path:
        return CHECKOUT / "build/adapter" / self.kernel

    @property
    def slowdown(self) -> int:
        """The factor by which tests multiply timeouts and divide data volumes."""
        return int(os.environ.get("LAB_SLOWDOWN") or (8 if self.kernel == "debug" else 1))

    @classmethod
    def add_options(cls, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("-k", "--kernel", choices=("6.12", "6.1", "debug"), default=cls.kernel)
        add("-g", "--guests", type=int, default=cls.guests, metavar="N")
        add("-r", "--rails", type=int, default=cls.rails, metavar="N")
        add("--spare-rails", type=int, default=cls.spare_rails, metavar="N",
            help="additional rails, initially without an RDMA device")
        add("--joined-rails", action="store_true",
            help="put all rails on one Ethernet segment, or one InfiniBand subnet")
        add("--netem", action="store_true", help="add a pass-through netem qdisc to each rail")
        add("-c", "--cpus", type=int, default=cls.cpus, metavar="N", help="for each guest")
        add("--memory", type=int, default=cls.memory, metavar="MIB", help="for each guest")
        add("--driver", choices=("rxe", "siw", *ADAPTER_DRIVERS, "none"), default=cls.driver,
            help="roce and infiniband are the emulated adapter")
        add("--vectors", type=int, default=cls.vectors, metavar="N",
            help="the emulated adapter's completion vectors; by default, one for each CPU")
        add("--profile", dest="profiles", action="append", choices=ADAPTER_PROFILES, default=[],
            help="make the emulated adapter misbehave as some real one does; repeatable")
        add("--mtu", type=int, default=cls.mtu)
        add("--no-module", dest="module", action="store_false", help="do not load rdgram.ko")
        add("--count-instructions", action="store_true",
            help="advance each guest's clock by 8 ns for each instruction; needs --cpus 1")
        add("--name", default=cls.name, help="the lab's directory under build/lab")

    @classmethod
    def from_options(cls, options: argparse.Namespace) -> "Config":
        return cls(**{field.name: getattr(options, field.name) for field in fields(cls)})
