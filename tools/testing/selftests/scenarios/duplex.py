# SPDX-License-Identifier: GPL-2.0
"""Verified bidirectional streams between two guests, using ../duplex.c."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass

from rdlab import Guest, Job, Lab

from .traffic import set_tunables

FIRST_PORT = 4500
PORTS_PER_INSTANCE = 16
INSTANCE_INDEXES = itertools.count()


@dataclass(frozen=True)
class Report:
    """One progress line of ../duplex.c."""
    ms: int
    gap_ms: int  # the longest inter-arrival gap that ended since the previous report
    flushed: bool
    sent: list[int]  # for each flow
    received: list[int]


class Endpoint:
    """The ../duplex.c process on one guest."""

    def __init__(self, guest: Guest, job: Job) -> None:
        self.guest = guest
        self.job = job
        self.reports: list[Report] = []

    def poll(self) -> list[Report]:
        """Parse any new output, and return all reports so far."""
        assert self.job.status is None, f"guest {self.guest.number}: {self.job.output[-600:]}"
        for line in self.job.read_new_output().splitlines():
            if line.startswith("{"):
                fields = json.loads(line)
                sent, received = zip(*fields.pop("flows"))
                self.reports.append(Report(sent=list(sent), received=list(received), **fields))
        return self.reports

    def wait_for(self, condition: Callable[[Report], bool], skip_count: int = 0) -> Report:
        """Wait for more than skip_count reports, with the last meeting condition. Return it."""
        self.job.wait_for(lambda: len(self.poll()) > skip_count and condition(self.reports[-1]),
                          self.guest.timeout)
        return self.reports[-1]

    def wait_for_next_report(self) -> Report:
        return self.wait_for(lambda _: True, len(self.poll()))

    def wait_for_arrivals(self, counts: list[int]) -> None:
        self.wait_for(lambda report: all(
            received >= count for received, count in zip(report.received, counts)))


class Duplex:
    """Each flow has its own pair of sockets, bound to the addresses of rail 0."""

    def __init__(self, lab: Lab, flows: int = 4, size: str = "16384 mixed", buffer: str = "128k",
                 guest_indexes: tuple[int, int] = (0, 1), ipv6: bool = False,
                 niceness: int = 15) -> None:
        """The default niceness keeps a saturated guest responsive to commands."""
        set_tunables(lab, sndbuf_bytes=buffer, rcvbuf_bytes=buffer)
        instance_index = next(INSTANCE_INDEXES)
        port = FIRST_PORT + instance_index % 1000 * PORTS_PER_INSTANCE
        self.signal_path = lab.config.directory / f"duplex-{instance_index}"
        self.lab = lab
        self.endpoints = []
        guests = [lab.guests[index] for index in guest_indexes]
        addresses = [guest.address6() if ipv6 else guest.address4() for guest in guests]
        for guest, local, remote in zip(guests, addresses, reversed(addresses)):
            job = guest.start(f"exec nice -n {niceness} build/selftests/duplex "
                              f"/run/lab/{self.signal_path.name} {local} {remote} {port} "
                              f"{flows} {size}")
            self.endpoints.append(Endpoint(guest, job))
        for endpoint in self.endpoints:
            endpoint.wait_for(lambda _: True)
        self.signal_path.with_suffix(".go").touch()

    def count_reports(self) -> list[int]:
        """Return the number of reports from each endpoint."""
        return [len(endpoint.poll()) for endpoint in self.endpoints]

    def wait_until_flowing(self) -> None:
        """Wait until every flow, in each direction, delivers a datagram sent after this call."""
        report_counts = self.count_reports()
        reports = [endpoint.wait_for(lambda _: True, report_count)
                   for endpoint, report_count in zip(self.endpoints, report_counts)]
        for endpoint, peer_report in zip(self.endpoints, reversed(reports)):
            endpoint.wait_for_arrivals([sent + 2 for sent in peer_report.sent])

    def finish(self) -> int:
        """Stop sending, check that every datagram arrived, and return their count."""
        self.signal_path.with_suffix(".stop").touch()
        reports = [endpoint.wait_for(lambda report: report.flushed) for endpoint in self.endpoints]
        for endpoint, peer_report in zip(self.endpoints, reversed(reports)):
            endpoint.wait_for_arrivals(peer_report.sent)
            assert endpoint.wait_for_next_report().received == peer_report.sent, \
                (endpoint.reports[-1], peer_report)
        self.signal_path.with_suffix(".exit").touch()
        self.lab.wait([endpoint.job for endpoint in self.endpoints])
        return sum(sum(report.sent) for report in reports)
