# SPDX-License-Identifier: GPL-2.0
"""A set of guests, from boot to the final check of their kernel logs."""

import contextlib
import fcntl
import shutil
from types import TracebackType

from . import initramfs
from .adapter import Adapter
from .config import Config, LabError
from .guest import LOAD, UNLOAD, Guest
from .job import Job
from .switch import create_rails


class Lab:
    """A context manager. Leaving it unloads the module and fails on any kernel report."""

    def __init__(self, config: Config) -> None:
        if config.driver == "siw" and config.kernel != "debug":
            raise LabError(f"--driver siw needs --kernel debug, not {config.kernel}")
        if config.has_adapter and config.kernel == "6.1":
            raise LabError(f"--driver {config.driver} needs --kernel 6.12 or debug, not 6.1")
        if (config.vectors or config.profiles) and not config.has_adapter:
            raise LabError("--vectors and --profile need --driver roce or infiniband, "
                           f"not {config.driver}")
        if config.vectors < 0:
            raise LabError(f"invalid --vectors {config.vectors}: expected 1 or more")
        if config.module and not config.module_file.exists():
            raise LabError(f"run `make module KERNEL={config.kernel}` first, or pass --no-module")
        if not 0 < config.guests < 250:
            raise LabError(f"invalid --guests {config.guests}: expected 1 to 249")
        self.config = config
        self.guests: list[Guest] = []
        self.adapter: Adapter | None = None
        self.cleanup = contextlib.ExitStack()

    def lock_directory(self) -> None:
        directory = self.config.directory
        directory.parent.mkdir(parents=True, exist_ok=True)
        lock = self.cleanup.enter_context(open(f"{directory}.lock", "w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LabError(f"lab {self.config.name} is already up; choose another --name") from None
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()

    def boot(self) -> None:
        image = initramfs.build_image(self.config)
        if self.config.has_adapter:
            self.adapter = Adapter(self.config)
            self.cleanup.callback(self.adapter.kill)
        rails = create_rails(self.config)
        for index in range(self.config.guests):
            cables = [rail[index] for rail in rails]
            guest = Guest(self.config, index + 1, image, cables, self.adapter)
            self.cleanup.callback(guest.qemu.kill)
            self.guests.append(guest)
            for cable in cables:
                cable.close()
        self.wait([guest.set_up() for guest in self.guests])

    def wait(self, jobs: list[Job]) -> list[str]:
        """Returns the jobs' outputs. Raises LabError if any job fails."""
        return [job.result(self.guests[0].timeout) for job in jobs]

    def run(self, script: str) -> list[str]:
        """Runs a script on all guests at once."""
        return self.wait([guest.start(f"set -e; {script}") for guest in self.guests])

    def reload_module(self, parameters: str = "") -> None:
        """Kills every job, and reloads the module with parameters on all guests."""
        self.run(f"{UNLOAD}\n{LOAD} {parameters}")

    def check_logs(self) -> None:
        if self.adapter:
            self.adapter.check_running()
        for guest in self.guests:
            guest.console.check_reports()

    def __enter__(self) -> "Lab":
        with self.cleanup:
            self.lock_directory()
            self.boot()
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, error_type: type[BaseException] | None, error: BaseException | None,
                 traceback: TracebackType | None) -> None:
        with self.cleanup:
            if error is None:
                self.wait([guest.tear_down() for guest in self.guests])
                self.check_logs()
