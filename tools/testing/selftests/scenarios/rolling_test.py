# SPDX-License-Identifier: GPL-2.0
"""A service moves to rdgram one host at a time, and back, with `rdgram run --fallback`."""

import json

from rdlab import Guest, Job, Lab
from rdlab.job import wait_until

from .marks import for_each, only_with
from .preload import RUN_WITH_FALLBACK, UNMODIFIED
from .traffic import PORT, read_counter, stop

GUESTS = 3


def read_protocols(guest: Guest) -> dict[str, set[str]]:
    """Return the protocols that the sockets of guest use for each host."""
    protocols: dict[str, set[str]] = {}
    for sock in json.loads(guest.run("rdgram socket --json"))["sockets"]:
        for destination in sock.get("destinations", []):
            protocols.setdefault(destination["remote"], set()).add(destination["via"])
    return protocols


class Cluster:
    """The nodes of ../unmodified/service.py, one on each guest."""

    def __init__(self, lab: Lab, protocol: str) -> None:
        self.guests, self.protocol = lab.guests, protocol
        self.converted: set[Guest] = set()
        self.jobs = {guest: self.start_node(guest) for guest in self.guests}

    def start_node(self, guest: Guest) -> Job:
        others = " ".join(other.address4() for other in self.guests if other is not guest)
        prefix = RUN_WITH_FALLBACK if guest in self.converted else ""
        return guest.start(f"exec {prefix} python3 -IS {UNMODIFIED}/service.py {self.protocol} "
                           f"{PORT} $LAB_ADDR {others}")

    def restart_node(self, guest: Guest) -> None:
        """Restart the node of guest, with rdgram if it had none, and otherwise without."""
        stop(guest, self.jobs[guest])
        self.converted ^= {guest}
        self.jobs[guest] = self.start_node(guest)

    def check_running(self) -> bool:
        for job in self.jobs.values():
            assert job.status is None, job.output
        return True

    def wait_until_settled(self) -> None:
        """Wait until each pair of nodes uses the best protocol, and all then get replies."""
        for guest in self.converted:
            expected = {other.address4(): {"rdgram" if other in self.converted else self.protocol}
                        for other in self.guests if other is not guest}
            assert wait_until(lambda: self.check_running() and read_protocols(guest) == expected,
                              guest.timeout, guest.console), read_protocols(guest)
        counts = {guest: job.output.count("answered") for guest, job in self.jobs.items()}
        for guest, job in self.jobs.items():
            job.wait_for(lambda: self.check_running()
                         and job.output.count("answered") > counts[guest], guest.timeout)


@only_with(kernel="6.12")
@for_each(["udp", "rds"])
def test_no_request_is_lost(lab: Lab, protocol: str) -> None:
    if protocol == "rds":
        lab.run("modprobe rds_rdma")
    cluster = Cluster(lab, protocol)
    cluster.wait_until_settled()
    for guest in 2 * lab.guests:
        cluster.restart_node(guest)
        cluster.wait_until_settled()
    for guest in lab.guests:
        stop(guest, cluster.jobs[guest])
        for counter in ("tx_fallback", "rx_fallback", "rx_datagrams"):
            assert read_counter(guest, counter) > 0
