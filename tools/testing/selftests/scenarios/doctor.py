# SPDX-License-Identifier: GPL-2.0
"""Running `rdgram doctor`, and checking its findings."""

import json
from typing import Any

from rdlab import Guest

LONG_TIMEOUT = "-W $((10 * LAB_SLOWDOWN))"
SHORT_TIMEOUT = "-W $((2 * LAB_SLOWDOWN))"
PEER = f"{LONG_TIMEOUT} $LAB_PEER"


def run_doctor(guest: Guest, arguments: str = "", wrapper: str = "") -> list[Any]:
    """Return the findings whose severity is not "ok"."""
    job = guest.start(f"ulimit -l unlimited; {wrapper} rdgram doctor --json {arguments}")
    status = job.wait(guest.timeout)
    report = json.loads(job.output)
    assert status == any(finding["severity"] == "error" for finding in report["findings"])
    assert report["healthy"] == (status == 0)
    return [finding for finding in report["findings"] if finding["severity"] != "ok"]


def expect_findings(guest: Guest, expected: str, arguments: str = "",
                    wrapper: str = "") -> list[str]:
    """Check the findings against expected, a list of SEVERITY:CAUSE. Return the fix commands."""
    findings = run_doctor(guest, arguments, wrapper)
    causes = [f"{finding['severity']}:{finding['cause']}" for finding in findings]
    assert causes == expected.split(), findings
    assert all(finding.get("fix") or finding["cause"] == "bad-name"
               for finding in findings), findings
    return [command for finding in findings for command in finding.get("commands", [])]


def apply_fixes(guest: Guest, commands: list[str]) -> None:
    guest.run("\n".join(commands))
