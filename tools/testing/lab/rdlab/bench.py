# SPDX-License-Identifier: GPL-2.0
"""Runs `rdgram bench` between the first two guests, for `make demo` and `make bench`."""

import argparse

from .cli import relay_jobs
from .config import Config, LabError
from .guest import Guest
from .lab import Lab

RUN_TIMEOUT_FACTOR = 20
REASSEMBLY_BYTES = 256 << 20


def parse_options(parser: argparse.ArgumentParser) -> tuple[Config, argparse.Namespace]:
    """The default driver is InfiniBand, except on Linux 6.1, which has no emulated adapter."""
    Config.add_options(parser)
    parser.set_defaults(name=parser.prog, driver=None)
    options = parser.parse_args()
    options.driver = options.driver or ("rxe" if options.kernel == "6.1" else "infiniband")
    return Config.from_options(options), options


def run_and_print(guest: Guest, command: str) -> None:
    print(f"\nguest{guest.number}# {command}", flush=True)
    if status := relay_jobs({"": guest.start(command)}, RUN_TIMEOUT_FACTOR * guest.timeout):
        raise LabError(f"`{command}` exited with {status}")


def start_server(lab: Lab) -> None:
    server = lab.guests[1]
    # The fragments of lost UDP datagrams would otherwise fill the reassembly queue for 30 s.
    lab.run("modprobe rds_rdma; cd /proc/sys/net/ipv4; echo 1 > ipfrag_time; "
            f"echo {REASSEMBLY_BYTES} > ipfrag_high_thresh")
    server.start("rdgram bench --server").wait_for_output("listening", server.timeout)


def run_benchmark(lab: Lab, arguments: str) -> None:
    print("\nguest2# rdgram bench --server &")
    start_server(lab)
    run_and_print(lab.guests[0], f"rdgram bench {arguments} {lab.guests[1].address4()}")
