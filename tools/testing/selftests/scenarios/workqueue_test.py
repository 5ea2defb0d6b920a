# SPDX-License-Identifier: GPL-2.0
"""Which work items the module queues, according to the kernel's workqueue tracepoint."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rdlab import Guest, Lab

from .faults import run_around
from .traffic import wait_for_counter

TRACING = "/sys/kernel/tracing"
EVENT = f"{TRACING}/events/workqueue/workqueue_queue_work"
PEER_COUNT = 24


@contextmanager
def trace_workqueues(guest: Guest) -> Iterator[list[str]]:
    """After the block, the list has the module's workqueue for each item that was queued."""
    names: list[str] = []
    with run_around(guest, f"""echo 'workqueue ~ "rdgram*"' > {EVENT}/filter
                 : > {TRACING}/trace; echo 1 > {EVENT}/enable""",
                    f"echo 0 > {EVENT}/enable; echo 0 > {EVENT}/filter"):
        yield names
    names += re.findall(r"workqueue=(\w+)", guest.run(f"cat {TRACING}/trace"))


def build_address_script(verb: str) -> str:
    lines = [f"address {verb} 2001:db8::3:{index:x}/64 dev eth0" for index in range(PEER_COUNT)]
    return "\n".join(["ip -batch - << END", *lines, "END"])


def test_interface_event_in_another_namespace_queues_no_work_for_peers(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    with run_around(guest2, build_address_script("add"), build_address_script("delete")):
        guest1.run(f"build/selftests/traffic -n {PEER_COUNT} scatter 2001:db8::3:0 0")
        wait_for_counter(guest1, "live_flows", "= 0")
        with trace_workqueues(guest1) as names:
            guest1.run("unshare --net sh -c 'ip link set lo up; sleep 0.3'")
            time.sleep(0.3 * lab.config.slowdown)
        wait_for_counter(guest1, "live_peers", f"-ge {PEER_COUNT}")
        # The connections must be closed while their addresses exist.
        lab.reload_module()
    assert len(names) < PEER_COUNT, names


def test_local_transfer_runs_on_its_own_workqueue(lab: Lab) -> None:
    guest1 = lab.guests[0]
    guest1.start("exec build/selftests/rdma_target").wait_for_output("listening", guest1.timeout)
    with trace_workqueues(guest1) as names:
        guest1.run("build/selftests/permission_cases "
                   "-r pinning.local6.of_an_operations_buffer_is_long_term")
    assert "rdgram_copy" in names, names
