# SPDX-License-Identifier: GPL-2.0
"""The output of `rdgram bench`. The measured rates are not compared with thresholds."""

import json
from typing import Any
from xml.etree import ElementTree

from rdlab import Lab

from . import faults
from .marks import only_with
from .traffic import SYSFS, stop


def run_bench(lab: Lab, transports: str, workloads: list[str], options: str = "-s 1k",
              server: int = 1) -> Any:
    """Run the client on guest 1 against lab.guests[server], and return the JSON report."""
    guest1, host = lab.guests[0], lab.guests[server]
    job = host.start("exec rdgram bench --server")
    job.wait_for_output("listening", host.timeout)
    report = json.loads(guest1.run(
        f"rdgram bench --json -T {transports} -w {','.join(workloads)} {options} -r 1 "
        f"-t {0.1 * lab.config.slowdown} {host.address4()} 2> /tmp/progress "
        "|| { cat /tmp/progress; exit 1; }"))
    stop(host, job)
    assert {case["workload"] for case in report["results"]} == {*workloads}, report
    return report


def test_reports_every_workload(lab: Lab) -> None:
    workloads = ["stream", "ping-pong", "block-fetch", "ping-pong-beside-bulk", "segmented"]
    for case in run_bench(lab, "rdgram,udp,tcp", workloads)["results"]:
        assert all(result["bytes_per_s"] > 0 for result in case["transports"].values()), case


def test_counts_operations_per_datagram(lab: Lab) -> None:
    result = run_bench(lab, "rdgram", ["ping-pong"])["results"][0]["transports"]["rdgram"]
    assert result["allocations_per_datagram"] <= 2, result
    assert result["work_requests_per_datagram"] > result["doorbells_per_datagram"] >= 1, result


def test_udp_with_acks_recovers_from_loss(lab: Lab) -> None:
    with faults.apply_netem(lab, "loss 2%"):
        report = run_bench(lab, "udp-acked", ["block-fetch"])
    assert report["results"][0]["transports"]["udp-acked"]["status"] == "ok", report


def test_draws_a_line_for_each_transport(lab: Lab) -> None:
    run_bench(lab, "rdgram,unix", ["stream", "ping-pong"], "-s 1k,0,77 --svg /run/lab/bench.svg", 0)
    lines = ElementTree.parse(lab.config.directory / "bench.svg").findall(".//{*}polyline")
    assert [len(line.attrib["points"].split()) for line in lines] == [2] * 4


@only_with(kernel="6.12")
def test_qos_workloads_report_targets_and_restore_classes(lab: Lab) -> None:
    workloads = ["classes", "target-rate", "priority", "deadline", "group"]
    read_classes = f"cat {SYSFS}/classes/*/*"
    before = lab.guests[0].run(read_classes)
    targets = run_bench(lab, "rdgram", workloads)["targets"]
    assert {target["workload"] for target in targets} == {*workloads}
    assert lab.guests[0].run(read_classes) == before
