# SPDX-License-Identifier: GPL-2.0
"""Stream stalls during rail failures, and the throughput gain from a second rail."""

import statistics
import time
from collections.abc import Iterator
from contextlib import nullcontext

from rdlab import Guest, Lab
from scenarios import faults
from scenarios.duplex import Duplex
from scenarios.faults import Fault, FaultContext
from scenarios.rails import SPARE_RAIL, two_subnets, wait_for_rail_traffic

STALL_RUNS = 3
OUTAGE_SECONDS = (1, 2.3, 5.6)
RATE = "rate 40mbit"
DATAGRAM_BYTES = 32768


def format_summary(values: list[int]) -> str:
    return f"median {statistics.median(values):.0f} ms, maximum {max(values)} ms, of {values}"


def start_light_traffic(lab: Lab) -> Duplex:
    """Use small buffers, so that a burst on one flow does not cause a gap on another."""
    duplex = Duplex(lab, size="4096 fixed", buffer="16k", niceness=0)
    duplex.wait_until_flowing()
    return duplex


def get_longest_gap_ms(duplex: Duplex, report_counts: list[int]) -> int:
    """Return the longest gap in the reports that follow the first report_counts."""
    duplex.wait_until_flowing()
    return max(report.gap_ms for endpoint, report_count in zip(duplex.endpoints, report_counts)
               for report in endpoint.reports[report_count:])


def no_fault(guest: Guest, rail: int) -> FaultContext:
    return nullcontext()


def measure_stall_ms(lab: Lab, fault: Fault) -> int:
    lab.reload_module()
    duplex = start_light_traffic(lab)
    wait_for_rail_traffic(lab, 0, SPARE_RAIL)
    duplex.wait_until_flowing()
    report_counts = duplex.count_reports()
    with fault(lab.guests[0], 0):
        time.sleep(0.5)
        gap_ms = get_longest_gap_ms(duplex, report_counts)
    duplex.finish()
    return gap_ms


def measure_stalls(lab: Lab) -> Iterator[str]:
    with two_subnets(lab):
        for fault in (no_fault, faults.blackhole, faults.carrier_loss):
            gaps_ms = [measure_stall_ms(lab, fault) for _ in range(STALL_RUNS)]
            yield f"stall, {fault.__name__} on rail 0: {format_summary(gaps_ms)}"


def measure_resume_ms(lab: Lab, duplex: Duplex, fault: Fault, seconds: float) -> int:
    """Return the longest gap minus the outage. It includes the time to apply the fault."""
    report_counts = duplex.count_reports()
    with fault(lab.guests[0], 0):
        time.sleep(seconds)
    return get_longest_gap_ms(duplex, report_counts) - round(seconds * 1000)


def measure_resumes(lab: Lab) -> Iterator[str]:
    duplex = start_light_traffic(lab)
    for fault in (faults.blackhole, faults.carrier_loss):
        delays_ms = [measure_resume_ms(lab, duplex, fault, seconds) for seconds in OUTAGE_SECONDS]
        yield f"resume, {fault.__name__} for {OUTAGE_SECONDS} s: {format_summary(delays_ms)}"
    duplex.finish()


def measure_megabytes_per_second(lab: Lab) -> float:
    lab.reload_module()
    duplex = Duplex(lab, size=f"{DATAGRAM_BYTES} fixed", buffer="512k")
    time.sleep(2)
    first_reports = [endpoint.wait_for_next_report() for endpoint in duplex.endpoints]
    time.sleep(5)
    last_reports = [endpoint.wait_for_next_report() for endpoint in duplex.endpoints]
    duplex.finish()
    return sum((sum(last.received) - sum(first.received)) * DATAGRAM_BYTES
               / (last.ms - first.ms) / 1000
               for first, last in zip(first_reports, last_reports))


def measure_scaling(lab: Lab) -> Iterator[str]:
    with faults.apply_netem(lab, RATE, 0), faults.apply_netem(lab, RATE, SPARE_RAIL):
        one_rail = measure_megabytes_per_second(lab)
        with two_subnets(lab):
            two_rails = measure_megabytes_per_second(lab)
    yield (f"rails, {RATE} each way: one {one_rail:.2f} MB/s, two {two_rails:.2f}, "
           f"{two_rails / one_rail:.2f}x")
