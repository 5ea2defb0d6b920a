# SPDX-License-Identifier: GPL-2.0
"""What the tests of programs under `rdgram run` share."""

import contextlib
from collections.abc import Iterator

from rdlab import Guest, Lab

from .faults import apply_netem
from .traffic import PORT, read_counter, stop

UNMODIFIED = "tools/testing/selftests/unmodified"
RUN_UDP = f"rdgram run --udp {PORT}-{PORT + 1}"
RUN_WITH_FALLBACK = f"{RUN_UDP} --fallback"
PYTHON = f"python3 -IS {UNMODIFIED}/udp.py"
# In an emulator, compiling costs more than it saves.
JAVA = "java -Xint -Xmx32m -XX:+UseSerialGC -XX:-UsePerfData -cp build/selftests Channels"
BURST_COUNT = 40


@contextlib.contextmanager
def run_server(guest: Guest, command: str) -> Iterator[None]:
    job = guest.start(f"exec {command}")
    job.wait_for_output("bound", guest.timeout)
    yield
    assert job.status is None, job.output
    stop(guest, job)


@contextlib.contextmanager
def inject_packet_loss(lab: Lab) -> Iterator[None]:
    """Connect before the loss starts, since a lost handshake would only slow the test down."""
    lab.guests[0].run(f"rdgram ping -c 1 -W {lab.guests[0].timeout} $LAB_PEER")
    with apply_netem(lab, "loss 5%"):
        yield


@contextlib.contextmanager
def expect_rx_datagrams(guest: Guest, min_count: int) -> Iterator[None]:
    before = read_counter(guest, "rx_datagrams")
    yield
    assert read_counter(guest, "rx_datagrams") - before >= min_count
