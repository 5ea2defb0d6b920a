# SPDX-License-Identifier: GPL-2.0
"""Throughput against in-tree RDS, for calls and settings that `make bench` does not cover."""

import json
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rdlab import Lab
from scenarios.faults import run_around
from scenarios.traffic import stop

from . import peers

SPEED = "build/selftests/speed"
PYTHON = "python3 -IS tools/testing/selftests/unmodified/speed.py"
NATIVE = f"{SPEED} -f 18"
ROUNDS = 3
SIZES = (64, 8192)
IDLE_SOCKETS = 10000
NEW_PEERS = [f"192.0.2.{host}" for host in range(200, 209)]
# Sizes around each threshold: inline frames, a page, copy_bytes, a frame, the first window,
# and a socket's buffer.
SWEEP_SIZES = ("0,1,150,250,700,1500,4000,4100,5000,12345,32700,33000,65400,66000,130000,132000,"
               "500001,1M,3M,5M,16M")
INTERFACE_SWEEP_SIZES = (0, 64, 700, 4100, 8192, 33000, 132000, 1 << 20, 3 << 20, 16 << 20)
RDS_MAX_SIZE = 1 << 20
# RDS does not support iWARP, and the emulated adapter has no userspace verbs.
BASELINES = {"rxe": ["rds", "verbs"], "siw": ["verbs"]}
PINNED_SWEEP_SIZES = "8,4000,4097,16k,33000,256k,262145,1M,16M"


@dataclass(frozen=True)
class Programs:
    """Command prefixes. The caller appends a size and the operands of speed.c."""
    rdgram: str
    rds: str


def make_programs(options: str) -> Programs:
    return Programs(f"{NATIVE} {options} -s", f"{SPEED} {options} -s")


def measure_rate(lab: Lab, program: str) -> float:
    """Return the datagrams per second that guest 1 receives from all other guests."""
    sink, *sources = lab.guests
    receiver = sink.start(f"exec {program} receive $LAB_ADDR")
    receiver.wait_for_output("bound", sink.timeout)
    senders = [guest.start(f"exec {program} send $LAB_ADDR {sink.address4()}")
               for guest in sources]
    rate = float(receiver.result(sink.timeout).split()[-1])
    for guest, sender in zip(sources, senders):
        stop(guest, sender)
    return rate


def compare_with_rds(lab: Lab, title: str, programs: Programs) -> Iterator[str]:
    lab.run("modprobe rds_rdma")
    for size in SIZES:
        rounds = [(measure_rate(lab, f"{programs.rdgram} {size}"),
                   measure_rate(lab, f"{programs.rds} {size}"))
                  for _ in range(ROUNDS)]
        rdgram_rate, rds_rate = (statistics.median(pair[side] for pair in rounds)
                                 for side in (0, 1))
        yield f"{title}, {size} B: {rdgram_rate:.0f} /s, {rdgram_rate / rds_rate:.2f}x RDS"


def measure_interfaces(lab: Lab) -> Iterator[str]:
    yield from compare_with_rds(lab, "epoll", make_programs("-c epoll"))
    yield from compare_with_rds(lab, "Python", Programs(f"rdgram run {PYTHON}", PYTHON))


def measure_sweep(lab: Lab) -> Iterator[str]:
    """RDS rejects the flags that sendmmsg() and io_uring add, so the baseline is its sendto().

    Above RDS's maximum size, the baseline is its rate in bytes at that size.
    """
    programs = {"sendto": NATIVE, "sendmmsg": f"{NATIVE} -c sendmmsg",
                "io_uring": f"{NATIVE} -c io_uring", "preload": f"rdgram run {SPEED}",
                "group": f"{NATIVE} -g {lab.guests[1].address4()}",
                **{f"class {number}": f"{NATIVE} -q {number}" for number in range(1, 8)}}
    lab.run("modprobe rds_rdma")
    for size in INTERFACE_SWEEP_SIZES:
        rds_rate = measure_rate(lab, f"{SPEED} -s {min(size, RDS_MAX_SIZE)}")
        rds_rate /= max(size / RDS_MAX_SIZE, 1)
        ratios = [f"{name} {measure_rate(lab, f'{program} -t 400 -s {size}') / rds_rate:.2f}x"
                  for name, program in programs.items()]
        yield f"{size} B, RDS {rds_rate:.0f} /s: {', '.join(ratios)}"


def measure_many_sockets(lab: Lab) -> Iterator[str]:
    for count in (30, 1000):
        yield from compare_with_rds(lab, f"{count} sockets", make_programs(f"-c epoll -k {count}"))


def measure_many_senders(lab: Lab) -> Iterator[str]:
    yield from compare_with_rds(lab, f"{len(lab.guests) - 1} into one", make_programs(""))


def measure_first_round_trip(lab: Lab) -> Iterator[str]:
    """Each extra address of guest 2 is a new peer. Neighbour entries are resolved first."""
    guest1, guest2 = lab.guests[:2]
    hosts = " ".join(NEW_PEERS)
    loop_script = f"for host in {hosts}; do ip address %s $host/24 dev eth0; done"
    lab.run("modprobe rds_rdma")
    with run_around(guest2, loop_script % "add", loop_script % "delete"):
        guest1.run(f"for host in {hosts}; do /lab/busybox ping -c 1 $host; done")
        rdgram_us, rds_us = (
            statistics.median(map(float, guest1.run(f"{program} meet $LAB_ADDR {hosts}").split()))
            for program in (NATIVE, SPEED))
    yield (f"first round trip: {rdgram_us / 1000:.1f} ms, "
           f"{rdgram_us / rds_us:.2f}x RDS's time")


def measure_idle_cost(lab: Lab) -> Iterator[str]:
    def measure_median_rate() -> float:
        return statistics.median(measure_rate(lab, NATIVE) for _ in range(ROUNDS))

    baseline = measure_median_rate()
    holders = [guest.start(f"exec {NATIVE} -k {IDLE_SOCKETS} idle $LAB_ADDR $LAB_PEER")
               for guest in lab.guests]
    for guest, holder in zip(lab.guests, holders):
        holder.wait_for_output("idle", guest.timeout)
    ratio = measure_median_rate() / baseline
    yield f"beside {IDLE_SOCKETS} idle sockets: {ratio:.2f}x the rate alone"
    lab.reload_module()
    with run_around(lab.guests[1], peers.build_address_script("add"),
         peers.build_address_script("delete")):
        peers.create_idle_peers(lab)
        ratio = measure_median_rate() / baseline
        yield f"beside {peers.IDLE_PEERS} idle peers: {ratio:.2f}x the rate alone"


def make_bench_figure(arguments: str) -> Callable[[Lab], Iterator[str]]:
    def run_bench(lab: Lab) -> Iterator[str]:
        guest1, guest2 = lab.guests[:2]
        baselines = BASELINES.get(lab.config.driver, ["rds"])
        lab.run("modprobe rds_rdma" if "rds" in baselines else ":")
        guest2.start("exec rdgram bench --server").wait_for_output("listening", guest2.timeout)
        job = guest1.start(f"rdgram bench --json -T rdgram,{','.join(baselines)} "
                           f"{arguments} 2> /dev/null")
        for case in json.loads(job.result(20 * guest1.timeout))["results"]:
            result = case["transports"]["rdgram"]
            ratios = [f"{ratio:.2f}x {baseline}" for baseline in baselines
                      if (ratio := result.get(f"ratio_to_{baseline}"))]
            yield (f"{case['workload']}, {case['size']} B: {result[case['ratio_of']]:.0f} "
                   f"{case['ratio_of']}, {', '.join(ratios)}")
    return run_bench


FIGURES = {
    "sizes": make_bench_figure(f"-s {SWEEP_SIZES} -r 1 -t 0.4 $LAB_PEER"),
    "pinned": make_bench_figure(
        f"-w zero-copy,read,write -s {PINNED_SWEEP_SIZES} -r 1 -t 0.4 $LAB_PEER"),
    "quick": make_bench_figure("--quick $LAB_PEER"),
    "ipv6": make_bench_figure("--quick $LAB_PEER6"),
    "sweep": measure_sweep,
    "interfaces": measure_interfaces,
    "sockets": measure_many_sockets,
    "senders": measure_many_senders,
    "first": measure_first_round_trip,
    "idle": measure_idle_cost,
}
