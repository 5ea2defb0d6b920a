# SPDX-License-Identifier: GPL-2.0
"""Remote memory. Runs the *_cases programs, with ../rdma_target.c on both guests."""

import json
import re

from rdlab import Lab

from .marks import only_with
from .traffic import stop

FILE_MAPPING_CASE = "falls_back_for_a_shared_file_mapping"


def run_cases(lab: Lab, name: str, options: str = "") -> None:
    guest1 = lab.guests[0]
    targets = [guest.start("exec build/selftests/rdma_target") for guest in lab.guests]
    for target in targets:
        target.wait_for_output("listening", guest1.timeout)
    job = guest1.start(f"build/selftests/{name}_cases {options}")
    status = job.wait(4 * guest1.timeout)
    assert not status, re.sub(r"(?m)^(ok |# +(RUN|OK) ).*\n", "", job.output)
    for guest, target in zip(lab.guests, targets):
        stop(guest, target)


def run_permission_cases(lab: Lab) -> None:
    run_cases(lab, "permission", f"-T {FILE_MAPPING_CASE}")


def test_reads_and_writes(lab: Lab) -> None:
    run_cases(lab, "transfer")


def test_atomics(lab: Lab) -> None:
    run_cases(lab, "atomic")


def test_fencing(lab: Lab) -> None:
    run_cases(lab, "fence")


def test_bad_input(lab: Lab) -> None:
    run_cases(lab, "refusal")


def test_permissions(lab: Lab) -> None:
    run_permission_cases(lab)


# The debug kernel has no block devices, and so no file whose pages need dirty tracking.
@only_with(has_block_devices=True)
def test_file_mapping(lab: Lab) -> None:
    run_cases(lab, "permission", f"-t {FILE_MAPPING_CASE}")


def test_bench_counts_no_copies(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    server = guest2.start("exec rdgram bench --server")
    guest2.wait_until("ss -Hltn | grep -q :18700")
    report = json.loads(guest1.run(
        "rdgram bench --json -T rdgram -w zero-copy,read,write,atomic -s 64k -r 1 "
        f"-t {0.1 * lab.config.slowdown} $LAB_PEER 2> /tmp/progress"))
    stop(guest2, server)
    results = {case["workload"]: case["transports"]["rdgram"] for case in report["results"]}
    assert results.pop("zero-copy")["client_copies_per_byte"] == 0, report
    assert [result["copies_per_byte"] for result in results.values()] == [0, 0, 0], report
