# SPDX-License-Identifier: GPL-2.0
"""Test result counters, and a parser that updates them from TAP output."""

import re
import time

RESULT_PATTERN = re.compile(r"(not )?ok \d+ (?:- )?(.*?)( # (?:SKIP|TODO).*)?$")
PLAN_PATTERN = re.compile(r"1\.\.(\d+)$")


class TestResults:
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self.pass_count = 0
        self.last_result_time = time.monotonic()
        self.failed_names: list[str] = []

    def add_pass(self, name: str) -> None:
        self.pass_count += 1
        if self.verbose:
            print(f"ok     {name} ({time.monotonic() - self.last_result_time:.1f} s)", flush=True)
        self.last_result_time = time.monotonic()

    def add_failure(self, name: str, error: object) -> None:
        self.failed_names.append(name)
        print(f"FAILED {name}", *str(error).splitlines(), sep="\n    ", flush=True)

    def print_summary(self) -> None:
        for name in self.failed_names:
            print(f"FAILED {name}")
        print(f"{self.pass_count} passed, {len(self.failed_names)} failed")


class TapReader:
    """Parses one command's TAP output incrementally. A skipped test counts as a failure."""

    def __init__(self, results: TestResults, source: str) -> None:
        self.results = results
        self.source = source
        self.planned_count = self.result_count = self.failure_count = 0
        self.diagnostics: list[str] = []

    def feed(self, text: str) -> None:
        for line in text.splitlines():
            if plan := PLAN_PATTERN.match(line):
                self.planned_count += int(plan[1])
            elif result := RESULT_PATTERN.match(line):
                self.record_result(result[2], not result[1] and not result[3], line)
            else:
                self.diagnostics.append(line)

    def record_result(self, name: str, passed: bool, line: str) -> None:
        self.result_count += 1
        if passed:
            self.results.add_pass(f"{self.source}:{name}")
        else:
            self.failure_count += 1
            self.results.add_failure(f"{self.source}:{name}", "\n".join([*self.diagnostics, line]))
        self.diagnostics.clear()

    def finish(self, status: int) -> None:
        """Record a failure if the plan or the exit status does not match the results."""
        incomplete = not self.result_count or self.result_count != self.planned_count
        if incomplete or (status and not self.failure_count):
            self.diagnostics.append(
                f"{self.result_count} of {self.planned_count} tests ran; exit status {status}")
            self.results.add_failure(self.source, "\n".join(self.diagnostics))
