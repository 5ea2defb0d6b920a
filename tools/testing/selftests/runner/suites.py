# SPDX-License-Identifier: GPL-2.0
"""Loaders for the three kinds of test file: C programs, Python scenarios and host commands."""

import importlib
import shlex
import subprocess
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from rdlab import CHECKOUT, Config, Lab
from scenarios import marks

from .results import TapReader, TestResults

SOURCE_DIRECTORY = CHECKOUT / "tools/testing/selftests"

# A step needs a clean lab. It raises an exception if it may have left the lab unusable.
Step = Callable[[Lab, TestResults], None]


@dataclass
class TestFile:
    name: str
    config: Config
    steps: deque[tuple[str, Step]]


SuiteLoader = Callable[[str, Config], TestFile]


def run_program(name: str, test: str, lab: Lab, results: TestResults) -> None:
    """Run the kselftest program NAME_test on guest 1, with an agent on every guest."""
    for agent in [guest.start("exec build/selftests/agent") for guest in lab.guests]:
        agent.wait_for_output("listening", lab.guests[0].timeout)
    selection = ["-r" if "." in test else "-t", test] if test else []
    job = lab.guests[0].start(shlex.join([f"build/selftests/{name}_test", *selection]))
    reader = TapReader(results, name)

    def read_new_results() -> bool:
        previous_count = reader.result_count
        reader.feed(job.read_new_output())
        return reader.result_count > previous_count or job.status is not None

    while job.status is None:
        # The harness's own timeout expires long before this one, unless the kernel hangs.
        job.wait_for(read_new_results, 2 * lab.guests[0].timeout)
        lab.check_logs()
    reader.feed(job.read_new_output())
    reader.finish(job.status)


def load_program_file(name: str, test: str, config: Config) -> TestFile:
    return TestFile(name, config, deque([(name, partial(run_program, name, test))]))


def run_scenario(name: str, scenario: marks.Scenario, case: tuple[object, ...],
                 lab: Lab, results: TestResults) -> None:
    scenario(lab, *case)
    lab.check_logs()
    results.add_pass(name)


def load_scenario_file(name: str, test: str, config: Config) -> TestFile:
    """Make one step for each case of each test_* function that matches test, or of all."""
    symbols = vars(importlib.import_module(f"scenarios.{name}_test"))
    file = TestFile(name, replace(config, guests=symbols.get("GUESTS", config.guests),
                                  cpus=symbols.get("CPUS", config.cpus),
                                  joined_rails=symbols.get("JOINED_RAILS", config.joined_rails)),
                    deque())
    for symbol in filter(lambda symbol: symbol.startswith("test_"), symbols):
        for case in marks.iterate_cases(symbols[symbol], config):
            words = [symbol.removeprefix("test_")]
            words += [getattr(value, "__name__", str(value)) for value in case]
            if not test or test.split(".") == words[:test.count(".") + 1]:
                label = f"{name}:{'.'.join(words)}"
                file.steps.append((label, partial(run_scenario, label, symbols[symbol], case)))
    return file


def find_lab_suites() -> dict[str, SuiteLoader]:
    """Map the name of each test file that runs in the lab to its loader."""
    kinds = (("*_test.c", load_program_file), ("scenarios/*_test.py", load_scenario_file))
    return {name: partial(load, name) for pattern, load in kinds
            for name in sorted(path.stem.removesuffix("_test")
                               for path in SOURCE_DIRECTORY.glob(pattern))}


def build_check_command(name: str) -> list[str]:
    return ["make", "-s", "-C", f"tools/testing/{name}", f"O={CHECKOUT}/build/{name}", "check"]


HOST_SUITES = {**{path.stem.removesuffix("_test"): [str(path)]
                  for path in sorted(SOURCE_DIRECTORY.glob("*_test.sh"))},
               **{name: build_check_command(name) for name in ("unit", "sim", "fuzz")}}
# These run only when they are named.
LONG_SUITES = ("sim", "fuzz", "multipath", "storm", "soak", "cluster", "lanes", "rolling",
               "arm64", "lintian", "install")


def run_on_host(name: str, results: TestResults) -> None:
    process = subprocess.run(HOST_SUITES[name], cwd=CHECKOUT, text=True, errors="replace",
                             stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    reader = TapReader(results, name)
    reader.feed(process.stdout)
    reader.finish(process.returncode)
