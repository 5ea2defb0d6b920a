# SPDX-License-Identifier: GPL-2.0
"""A stream's latency beside another user's load, and cgroup memory use under a flood."""

import time
from collections.abc import Iterator

from rdlab import Guest, Job, Lab
from scenarios.traffic import stop, wait_for_counter

PROGRAM = "build/selftests/neighbor"
LOAD_SECONDS = 10
LOADS = {"2,048 absent peers": "absent 2048", "1,000 bulk flows": "bulk 1000",
         "a group of 10,000 local members": "group 10000"}


def start_neighbor(guest: Guest, arguments: str) -> Job:
    job = guest.start(f"exec {PROGRAM} {arguments}")
    job.wait_for_output("ready", guest.timeout)
    return job


def collect_result(guest: Guest, job: Job) -> str:
    job.kill()
    job.wait(guest.timeout)
    if job.status:
        raise RuntimeError(f"`{job.script}` exited with {job.status}:\n{job.output}")
    return job.output.splitlines()[-1]


def probe_under_load(lab: Lab, load: str | None) -> str:
    """Return the latency probe's result, which also covers the start and exit of load."""
    guest1, guest2 = lab.guests[:2]
    lab.reload_module()
    start_neighbor(guest2, "sink")
    probe = start_neighbor(guest1, "probe")
    job = start_neighbor(guest1, load) if load else None
    time.sleep(LOAD_SECONDS)
    if job:
        assert job.status is None, job.output
        stop(guest1, job)
    time.sleep(1)
    return collect_result(guest1, probe)


def measure_stalls(lab: Lab) -> Iterator[str]:
    yield f"neighbors, none: {probe_under_load(lab, None)}"
    for name, load in LOADS.items():
        yield f"neighbors, {name}: {probe_under_load(lab, load)}"


def measure_fanout(lab: Lab) -> Iterator[str]:
    for member_count in (100, 1000, 10000):
        result = lab.guests[0].run(f"{PROGRAM} fanout {member_count}").strip()
        yield f"fanout, {member_count:,} members: {result} for each delivery"


def measure_cgroup(lab: Lab) -> Iterator[str]:
    guest1, guest2 = lab.guests[:2]
    receiver = start_neighbor(guest2, "idle 1000")
    sender = start_neighbor(guest1, "flood 1000")
    wait_for_counter(guest2, "rx_datagrams", "-gt 0")
    time.sleep(5)
    yield f"cgroup, 1,000 idle sockets: {collect_result(guest2, receiver)}"
    sender.result(guest1.timeout)


FIGURES = {"neighbors": measure_stalls, "fanout": measure_fanout, "cgroup": measure_cgroup}
