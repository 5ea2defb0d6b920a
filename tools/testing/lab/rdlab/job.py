# SPDX-License-Identifier: GPL-2.0
"""A shell script running in a guest.

The script, its output and its status are files that host and guest share, so
any number of jobs, started by any number of host processes, can run at once.
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from .config import LabError
from .console import Console

POLL_SECONDS = 0.03


def wait_until(condition: Callable[[], object], timeout: float, console: Console) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        console.check_alive()
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


class Job:
    def __init__(self, directory: Path, script: str) -> None:
        """Starts script in the guest whose files are in directory."""
        self.script = script
        self.console = Console(directory / "console.log")
        self.output_offset = 0
        descriptor, name = tempfile.mkstemp(".sh", "job-", directory)
        with open(descriptor, "w") as file:
            file.write(script + "\n")
        self.path = Path(name)
        self.path.with_suffix(".out").touch()
        try:
            pipe = os.open(directory / "jobs.in", os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            raise LabError(f"{directory.name} is not running") from error
        os.write(pipe, f"{self.path.stem}\n".encode())
        os.close(pipe)

    @property
    def status(self) -> int | None:
        path = self.path.with_suffix(".status")
        text = path.read_text() if path.exists() else ""
        return int(text) if text else None

    @property
    def output(self) -> str:
        """Standard output and standard error so far."""
        return self.path.with_suffix(".out").read_text(errors="replace")

    def read_new_output(self, whole_lines: bool = True) -> str:
        finished = self.status is not None
        text = self.output[self.output_offset:]
        if whole_lines and not finished:
            text = text[:text.rfind("\n") + 1]
        self.output_offset += len(text)
        return text

    def wait_for(self, condition: Callable[[], object], timeout: float) -> None:
        if not wait_until(condition, timeout, self.console):
            blocked_tasks = Job(self.path.parent, "echo w > /proc/sysrq-trigger")
            wait_until(lambda: blocked_tasks.status is not None, 5, self.console)
            raise self.console.make_error(f"`{self.script}` timed out after {timeout:g} s, "
                                          f"having printed {self.output[-500:]!r}")

    def wait_for_output(self, text: str, timeout: float) -> None:
        self.wait_for(lambda: text in self.output or self.status is not None, timeout)
        if text not in self.output:
            raise LabError(f"`{self.script}` ended without printing {text!r}:\n{self.output}")

    def wait(self, timeout: float) -> int:
        self.wait_for(lambda: self.status is not None, timeout)
        return self.status or 0

    def result(self, timeout: float) -> str:
        """Waits for the job and returns its output. Raises LabError if its status is not 0."""
        if status := self.wait(timeout):
            raise LabError(f"{self.path.parent.name}: `{self.script}` exited with {status}:\n"
                           f"{self.output}")
        return self.output

    def kill(self) -> None:
        """Sends SIGTERM to all processes of a job that has started."""
        Job(self.path.parent, f"kill -TERM -{self.path.with_suffix('.pid').read_text()}")
