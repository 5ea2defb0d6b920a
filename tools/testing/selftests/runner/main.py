# SPDX-License-Identifier: GPL-2.0
"""Run rdgram's tests. `make check` builds what they need."""

import argparse
import contextlib
import dataclasses
import time
import traceback
from collections import deque
from collections.abc import Iterator

from rdlab import Config, Lab, LabError

from .results import TestResults
from .suites import HOST_SUITES, LONG_SUITES, TestFile, find_lab_suites, run_on_host

DUMP_STATE_SCRIPT = """set +e; exec > /run/lab/guest$LAB_GUEST/state.log 2>&1
    rdgram peer; grep . /sys/kernel/rdgram/stats/*; rdma resource show qp; ip neighbour"""


@contextlib.contextmanager
def report_progress(name: str, results: TestResults) -> Iterator[None]:
    """Print the pass count, failure count and duration of the enclosed test file."""
    start = time.monotonic()
    pass_count, failure_count = results.pass_count, len(results.failed_names)
    yield
    print(f"{name:<14}{results.pass_count - pass_count:4} ok "
          f"{len(results.failed_names) - failure_count:4} not ok "
          f"{time.monotonic() - start:6.1f} s", flush=True)


@contextlib.contextmanager
def dump_state_on_failure(lab: Lab) -> Iterator[None]:
    """On a failure, write each guest's peers and counters to state.log in its directory."""
    try:
        yield
    except (LabError, AssertionError):
        for job in [guest.start(DUMP_STATE_SCRIPT) for guest in lab.guests]:
            with contextlib.suppress(LabError):
                job.wait(10 * lab.config.slowdown)
        raise


def run_in_one_lab(config: Config, files: deque[TestFile], results: TestResults) -> None:
    """Run and remove the leading entries of files that have the same Config.

    Returns at the first exception, since the guests may then be in any state.
    """
    step_name, required_config = "boot", files[0].config
    try:
        with Lab(config) as lab, dump_state_on_failure(lab):
            while files and files[0].config == required_config:
                with report_progress(files[0].name, results):
                    while files[0].steps:
                        step_name, step = files[0].steps.popleft()
                        step(lab, results)
                        step_name += ":unload_afterwards"
                        lab.reload_module()
                        lab.check_logs()
                    files.popleft()
            step_name = "leaks"
    except LabError as error:
        results.add_failure(step_name, error)
    except (AssertionError, KeyError, ValueError):
        results.add_failure(step_name, traceback.format_exc(limit=-3))
    if step_name == "boot":
        files.clear()


def run_in_lab(selected_files: list[TestFile], results: TestResults) -> None:
    """Run selected_files, booting a new lab after each exception or change of Config."""
    files = deque(sorted(selected_files,
                         key=lambda file: (file.config.guests, file.config.joined_rails,
                                           file.config.cpus)))
    boot_count = 0
    while files := deque(file for file in files if file.steps):
        config = files[0].config
        name = f"{config.name}.{boot_count}" if boot_count else config.name
        run_in_one_lab(dataclasses.replace(config, name=name), files, results)
        boot_count += 1


def main() -> int:
    suites = find_lab_suites()
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"Files: {', '.join([*HOST_SUITES, *suites])}.")
    Config.add_options(parser)
    parser.set_defaults(name="selftests", spare_rails=1, netem=True)
    parser.add_argument("-v", "--verbose", action="store_true", help="list passing tests too")
    parser.add_argument("--lab-only", action="store_true", help="skip the host suites")
    parser.add_argument("names", nargs="*", metavar="FILE[:TEST]")
    options = parser.parse_args()

    results = TestResults(options.verbose)
    config = Config.from_options(options)
    default_names = [name for name in [*([] if options.lab_only else HOST_SUITES), *suites]
                     if name not in LONG_SUITES]
    files = []
    for selector in options.names or default_names:
        name, _, test = selector.partition(":")
        if selector in HOST_SUITES:
            with report_progress(name, results):
                run_on_host(name, results)
        elif name in suites and ((file := suites[name](test, config)).steps or not test):
            files.append(file)
        else:
            parser.error(f"unknown test '{selector}': expected FILE or FILE:TEST, see --help")
    run_in_lab(files, results)
    results.print_summary()
    return 1 if results.failed_names else 0
