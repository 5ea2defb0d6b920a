# SPDX-License-Identifier: GPL-2.0
"""rdgram gives the results of in-tree RDS and of UDP, except as compatibility.rst lists."""

import re

from rdlab import CHECKOUT, Config, Lab

DOCUMENT = CHECKOUT / "Documentation/compatibility.rst"
UDP_CALLS = "python3 -IS tools/testing/selftests/unmodified/udp_calls.py"
ROW_PATTERN = re.compile(r"(?m)^``([a-z_]+(?:\.\w+)?)`` +(\S+) +(\S+) ")


def parse_results(output: str) -> dict[str, str]:
    return {name: result for name, result in map(str.split, output.splitlines())}


def expect_documented_differences(heading: str, original: dict[str, str],
                                  converted: dict[str, str]) -> None:
    """Check the results of each call against the table under heading."""
    table = DOCUMENT.read_text().partition(f"\n{heading}\n")[2].partition("=\n\n")[0]
    documented = {name: (before, after) for name, before, after in ROW_PATTERN.findall(table)}
    assert documented and converted.keys() == original.keys() >= documented.keys()
    mismatches = []
    for name in converted:
        before, after = documented.get(name, (original[name], original[name]))
        if original[name] not in before.split("/") or converted[name] not in after.split("/"):
            mismatches.append(f"{name}: {original[name]}, but with rdgram {converted[name]}")
    assert not mismatches, "\n".join(mismatches)


def run_calls(lab: Lab) -> dict[str, str]:
    """Run ../rds_calls.c, and return the result of each call by name."""
    guest1, guest2 = lab.guests[:2]
    guest2.start("exec build/selftests/rds_server").wait_for_output("bound", guest2.timeout)
    return parse_results(guest1.run("build/selftests/rds_calls"))


def run_calls_on_in_tree_rds(config: Config) -> dict[str, str]:
    """Boot a separate lab with a stock kernel, since the debug kernel has no RDS."""
    kernel = Config.kernel if config.kernel == "debug" else config.kernel
    with Lab(Config(kernel=kernel, module=False, name=f"{config.name}.rds")) as lab:
        lab.run("modprobe rds_rdma")
        return run_calls(lab)


def test_only_the_documented_rds_calls_differ(lab: Lab) -> None:
    rds_results = run_calls_on_in_tree_rds(lab.config)
    lab.reload_module("family=21")
    rdgram_results = run_calls(lab)
    expect_documented_differences("RDS calls that differ", rds_results, rdgram_results)


def test_only_the_documented_udp_calls_differ(lab: Lab) -> None:
    udp_results, rdgram_results = (
        parse_results(lab.guests[0].run(f"{prefix} {UDP_CALLS}"))
        for prefix in ("", "rdgram run --udp 4400-4499,32768-60999"))
    expect_documented_differences("UDP calls that differ", udp_results, rdgram_results)
