# SPDX-License-Identifier: GPL-2.0
"""Contention for spinlocks between two threads that send to one peer, with and without lanes."""

import re
from collections import Counter
from collections.abc import Iterator

from rdlab import Lab
from scenarios.faults import run_around
from scenarios.traffic import SYSFS, read_counter, set_tunables, stop

from .throughput import NATIVE

PORTS = (20000, 20001)
SIZES = (64, 8192)
TRACING = "/sys/kernel/tracing"
EVENT = f"{TRACING}/events/kprobes/contention"
# A spinlock calls this function only when another CPU holds it.
ADD_PROBE = f"""
echo 'p:contention native_queued_spin_lock_slowpath' > {TRACING}/kprobe_events
echo 'hist:keys=stacktrace' > {EVENT}/trigger"""
REMOVE_PROBE = f"""
echo '!hist:keys=stacktrace' > {EVENT}/trigger
echo > {TRACING}/kprobe_events"""


def count_waits_by_caller(histogram: str) -> Counter[str]:
    """Count the entries of histogram by the function that called spin_lock()."""
    counts: Counter[str] = Counter()
    for stack, count in re.findall(r"stacktrace:(.*?)\} hitcount: *(\d+)", histogram, re.DOTALL):
        functions = re.findall(r"^\s*([\w.]+)\+", stack, re.MULTILINE)
        counts[next(name for name in functions
                    if not re.search("spin|probe|ftrace", name))] += int(count)
    return counts


def measure_two_streams(lab: Lab, size: int) -> str:
    sink, source = lab.guests[:2]
    programs = [f"exec taskset -c {cpu} {NATIVE} -t 2000 -s {size} -p {port}"
                for cpu, port in enumerate(PORTS)]
    receivers = [sink.start(f"{program} -w 1500 receive $LAB_ADDR") for program in programs]
    for receiver in receivers:
        receiver.wait_for_output("bound", sink.timeout)
    senders = [source.start(f"{program} send $LAB_ADDR {sink.address4()}") for program in programs]
    start_count = int(source.run(f"""sleep 1; echo 'hist:keys=stacktrace:clear' >> {EVENT}/trigger
        cat {SYSFS}/stats/tx_datagrams"""))
    rate = sum(float(receiver.result(sink.timeout).split()[-1]) for receiver in receivers)
    thousands = (read_counter(source, "tx_datagrams") - start_count) / 1000
    counts = count_waits_by_caller(source.run(f"cat {EVENT}/hist"))
    for sender in senders:
        stop(source, sender)
    callers = ", ".join(f"{name} {count / thousands:.1f}" for name, count in counts.most_common(4))
    return (f"{rate:.0f} /s; the sender's waits for a spinlock in 1,000 datagrams: "
            f"{counts.total() / thousands:.1f} ({callers})")


def measure_lanes(lab: Lab) -> Iterator[str]:
    """Needs two vCPUs."""
    for size in SIZES:
        for lane_count in (1, 2):
            lab.reload_module()
            set_tunables(lab, max_lanes=lane_count, lane_rate_bytes="1M")
            with run_around(lab.guests[1], ADD_PROBE, REMOVE_PROBE):
                yield f"{size} B, max_lanes {lane_count}: {measure_two_streams(lab, size)}"
