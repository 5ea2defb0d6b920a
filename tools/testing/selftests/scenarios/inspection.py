# SPDX-License-Identifier: GPL-2.0
"""Helpers for the tests that inspect state through the command or through netlink."""

import json
from typing import Any

from rdlab import Guest, Job

ABSENT_HOST = "192.0.2.200"
AS_NOBODY = "setpriv --reuid 65534"
WITHOUT_CAPABILITY = "setpriv --bounding-set -net_admin"
GROUP = "233.252.0.1"


def query_json(guest: Guest, arguments: str, wrapper: str = "") -> Any:
    """Run `rdgram --json ARGUMENTS` under the command prefix wrapper, and parse its output."""
    return json.loads(guest.run(f"{wrapper} rdgram --json {arguments}"))


def run_expecting_failure(guest: Guest, command: str, status: int = 1) -> str:
    """Run command, check that it exits with status, and return its output."""
    job = guest.start(command)
    assert job.wait(guest.timeout) == status, job.output
    return job.output


def define_host(guest: Guest, name: str, addresses: list[str]) -> str:
    """Return a command prefix under which name resolves to addresses."""
    entries = "".join(f"{address} {name}\n" for address in addresses)
    guest.run(f"printf '{entries}' > /tmp/hosts")
    return ("RESOLV_MULTI=on unshare --mount "
            "sh -c 'mount --bind /tmp/hosts /etc/hosts && exec \"$@\"' sh")


def hold_sockets(guest: Guest, first_port: int, count: int, name: bytes = b"holder") -> Job:
    """Start a process called name with count sockets, each with 7 bytes for ABSENT_HOST."""
    job = guest.start(f"exec build/selftests/hold_sockets '{name.hex()}' "
                      f"{first_port} {count} {ABSENT_HOST}")
    job.wait_for_output("ready", guest.timeout)
    return job


class Monitor:
    """A running `rdgram monitor`. The constructor returns once it receives events."""

    def __init__(self, guest: Guest, wrapper: str = "") -> None:
        self.guest = guest
        self.job = guest.start(f"exec {wrapper} rdgram monitor --json")
        self.job.wait_for(self.trigger_block_event, guest.timeout)

    def trigger_block_event(self) -> bool:
        """Block an unused address, and return whether any "blocked" event has been received."""
        self.guest.run("rdgram peer block ::2")
        return bool(self.get_events("blocked"))

    def get_events(self, event_type: str) -> list[Any]:
        events = map(json.loads, self.job.output.split("\n")[:-1])
        return [event for event in events if event["type"] == event_type]

    def expect(self, event_type: str, **fields: object) -> None:
        self.job.wait_for(lambda: any(fields.items() <= event.items()
                                      for event in self.get_events(event_type)), self.guest.timeout)
