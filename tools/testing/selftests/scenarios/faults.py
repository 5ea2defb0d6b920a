# SPDX-License-Identifier: GPL-2.0
"""Fault injection. Each function returns a context manager that applies one fault."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rdlab import Guest, Lab

FaultContext = AbstractContextManager[None]
Fault = Callable[[Guest, int], FaultContext]

DEBUGFS = "/sys/kernel/debug"
RESET = f"echo 1 > {DEBUGFS}/rdgram/reset"


@contextmanager
def run_around(target: Guest | Lab, setup: str, teardown: str) -> Iterator[None]:
    """Run the script setup before the block, and teardown after it unless it raises."""
    target.run(setup)
    yield
    target.run(teardown)


def apply_netem(target: Guest | Lab, netem: str, rail: int = 0) -> FaultContext:
    """Apply the netem options to the packets that target transmits on rail.

    After a local drop, rxe puts the queue pair in the error state, even the GSI queue pair
    that all connection setup uses. So the queue limit is high, and the qdisc is changed in
    place, since replacing it drops packets.
    """
    change = f"tc qdisc change dev eth{rail} root netem limit 100000"
    return run_around(target, f"{change} {netem}", f"{change} rate 0bit")


def blackhole(guest: Guest, rail: int) -> FaultContext:
    """Drop all transmitted packets, with no change of link state."""
    return apply_netem(guest, "loss 100%", rail)


@contextmanager
def carrier_loss(guest: Guest, rail: int) -> Iterator[None]:
    guest.set_link(rail, up=False)
    yield
    guest.set_link(rail, up=True)


def admin_down(guest: Guest, rail: int) -> FaultContext:
    """Set the interface down.

    Afterwards, restore what the kernel does not: the link-local address and, after Linux
    6.1, rxe's GSI queue pair, which all connection setup uses.
    """
    return run_around(guest, f"ip link set eth{rail} down", f"""ip link set eth{rail} up
        ip address replace fe80::{guest.number}/64 dev eth{rail} nodad
        if rdma resource show qp | grep -q 'rxe{rail}/.*GSI state ERR'; then
            {guest.remove_device_command(rail)}; {guest.add_device_command(rail)}
        fi""")


def device_removal(guest: Guest, rail: int) -> FaultContext:
    return run_around(guest, guest.remove_device_command(rail), guest.add_device_command(rail))


OUTAGES: list[Fault] = [blackhole, carrier_loss, admin_down, device_removal]


def packet_loss(guest: Guest, rail: int) -> FaultContext:
    return apply_netem(guest, "loss 5%", rail)


def reordering(guest: Guest, rail: int) -> FaultContext:
    return apply_netem(guest, "delay 5ms reorder 90% duplicate 2%", rail)


def reset(guest: Guest, rail: int) -> FaultContext:
    return run_around(guest, RESET, RESET)


@contextmanager
def freeze(guest: Guest, rail: int) -> Iterator[None]:
    guest.pause()
    yield
    guest.resume()


def inject_failures(guest: Guest, name: str, settings: str = ":",
                    percent: int = 10) -> FaultContext:
    """Fail percent of the calls at the debug kernel's fault injection point name."""
    enter = f"cd {DEBUGFS}/{name}"
    return run_around(guest, f"{enter}; {settings}; echo 0 > verbose; echo -1 > times\n"
                      f"echo {percent} > probability", f"{enter}; echo 0 > probability")


def failing_device(guest: Guest, rail: int) -> FaultContext:
    """Fail DMA mappings and posts."""
    return inject_failures(guest, "rdgram/fail_device")


def failing_slab(guest: Guest, rail: int) -> FaultContext:
    """Fail only atomic allocations, since the lab's shells depend on those that may sleep."""
    return inject_failures(guest, "failslab")


def failing_pages(guest: Guest, rail: int) -> FaultContext:
    return inject_failures(guest, "fail_page_alloc", "echo 0 > min-order")


def fragmented_memory(guest: Guest) -> FaultContext:
    """Fail every allocation of 32 KiB or more that may not sleep."""
    return inject_failures(guest, "fail_page_alloc", "echo 3 > min-order", percent=100)
