# SPDX-License-Identifier: GPL-2.0
"""Decorators that parameterize a scenario, or restrict it to some lab configurations."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from rdlab import Config

Scenario = Callable[..., None]
Mark = Callable[[Scenario], Scenario]


def make_mark(name: str, value: object) -> Mark:
    def decorate(scenario: Scenario) -> Scenario:
        setattr(scenario, name, value)
        return scenario
    return decorate


def for_each(*axes: Iterable[object]) -> Mark:
    """Run the scenario for each combination of values from axes, passed after the lab."""
    return make_mark("axes", axes)


def only_with(**settings: object) -> Mark:
    """Run the scenario only in a lab whose Config matches settings."""
    return make_mark("settings", settings)


def iterate_cases(scenario: Scenario, config: Config) -> Iterator[tuple[object, ...]]:
    """Yield the argument tuples with which scenario runs under config."""
    settings = getattr(scenario, "settings", {})
    if all(getattr(config, name) == value for name, value in settings.items()):
        yield from itertools.product(*getattr(scenario, "axes", ()))
