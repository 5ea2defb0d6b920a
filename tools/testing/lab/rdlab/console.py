# SPDX-License-Identifier: GPL-2.0
"""A guest's kernel log, and the reports in it."""

import re
from pathlib import Path

from .config import LabError

REPORT_PATTERN = re.compile(
    r"WARNING:|\bBUG\b|Oops|general protection fault|Kernel panic|Call Trace:|UBSAN:|KASAN:|"
    r"ODEBUG:|INFO: (task .* blocked|trying to register|possible)|detected stall|"
    r"suspected memory leak|unreferenced object|unregister_netdevice: waiting|"
    r"cm_destroy_id_wait_timeout|work queue overflow by rdma_cm")
EXCERPT_LINES = 70


class Console:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checked_line_count = 0

    def read_lines(self) -> list[str]:
        return self.path.read_text(errors="replace").splitlines()

    def make_error(self, message: str) -> LabError:
        """Returns an error that quotes the first new report, or else the log's last lines."""
        lines = self.read_lines()
        start = self.find_new_report(lines)
        excerpt = lines[-EXCERPT_LINES:] if start is None else lines[start:start + EXCERPT_LINES]
        self.checked_line_count = len(lines)
        return LabError("\n".join([f"{message}; from {self.path}:", *excerpt]))

    def find_new_report(self, lines: list[str]) -> int | None:
        return next((index for index in range(self.checked_line_count, len(lines))
                     if REPORT_PATTERN.search(lines[index])), None)

    def check_reports(self) -> None:
        """Raises LabError if the kernel has logged a report since the last error."""
        if self.find_new_report(self.read_lines()) is not None:
            raise self.make_error("kernel report")

    def check_alive(self) -> None:
        if b"end Kernel panic" in self.path.read_bytes():
            raise self.make_error("kernel panic")
