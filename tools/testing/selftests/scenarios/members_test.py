# SPDX-License-Identifier: GPL-2.0
"""Groups whose members are on several hosts. Guest 1 is the source."""

from contextlib import ExitStack

from rdlab import Guest, Job, Lab

from . import faults, traffic
from .rails import two_subnets
from .traffic import PORT, wait_for_counter

GUESTS = 4
GROUP = "233.252.0.1"


def subscribe(lab: Lab, hosts: list[Guest], stream: str, socket_count: int = 1) -> list[Job]:
    command = f"exec build/selftests/traffic {stream} subscribe {lab.guests[0].address4()} {PORT}"
    jobs = [host.start(command) for host in hosts for _ in range(socket_count)]
    for job in jobs:
        job.wait_for_output("joined", lab.guests[0].timeout)
    return jobs


def suspend_job(guest: Guest, job: Job) -> faults.FaultContext:
    pid = job.path.with_suffix(".pid").read_text().strip()
    return faults.run_around(guest, f"kill -STOP -{pid}", f"kill -CONT -{pid}")


def test_twelve_members_lose_nothing_in_a_rail_failure(lab: Lab) -> None:
    """The rail with the sockets' addresses fails while a stopped member stalls the stream."""
    source, *hosts = lab.guests
    stream = f"-n {100 + 400 // lab.config.slowdown} -s 8000"
    traffic.set_tunables(lab, sndbuf_bytes="256k", rcvbuf_bytes="256k")
    with two_subnets(lab):
        members = subscribe(lab, hosts, stream, socket_count=4)
        wait_for_counter(source, "live_conns", f"-ge {2 * len(hosts)}")
        with ExitStack() as outage:
            with suspend_job(hosts[0], members[0]):
                sender = traffic.start(source, f"{stream} send {GROUP} {PORT}")
                wait_for_counter(hosts[0], "rx_datagrams", "-gt 10")
                outage.enter_context(faults.carrier_loss(source, 0))
                assert sender.status is None, sender.output
            lab.wait([sender, *members])


def test_dead_host_is_reported_and_removed(lab: Lab) -> None:
    source, healthy_host, frozen_host, _ = lab.guests
    timeout_option = f"-p {1500 * lab.config.slowdown}"
    healthy_member, = subscribe(lab, [healthy_host], "-n 2")
    frozen_member, = subscribe(lab, [frozen_host], "-n 2")
    with faults.freeze(frozen_host, 0):
        assert traffic.send(source, GROUP, timeout_option) == "EHOSTUNREACH"
        assert traffic.send(source, GROUP, "-f 1") == "done"
        assert traffic.wait_for_result(healthy_host, healthy_member) == "done", \
            healthy_member.output
    assert traffic.wait_for_result(frozen_host, frozen_member) == "ETIMEDOUT", frozen_member.output


def test_idle_members_are_not_reclaimed(lab: Lab) -> None:
    """The reclaim of a host that is not a member shows that idle_ms has expired."""
    source, host, _, non_member = lab.guests
    lab.reload_module()
    traffic.set_tunables(lab, idle_ms=200)
    members = subscribe(lab, [source, host], "-n 1")
    wait_for_counter(source, "live_flows", "= 0")
    source.run(f"rdgram ping -c 1 -W {source.timeout} {non_member.address4()}")
    wait_for_counter(non_member, "live_peers", "= 0")
    assert traffic.send(source, GROUP) == "done"
    lab.wait(members)


def wait_until_stalled(guest: Guest) -> None:
    """Wait until rx_datagrams exceeds 1000 and stops increasing."""
    guest.run(f"""f={traffic.SYSFS}/stats/rx_datagrams; before=0
        until sleep {guest.config.slowdown / 4}; read -r now < $f
              [ "$now" -gt 1000 ] && [ "$now" = "$before" ]; do before=$now; done""")


def test_stream_processor_waits_for_a_slow_reader_and_loses_nothing(lab: Lab) -> None:
    stage, *others = lab.guests
    example, host = "exec build/userspace/examples/stream-processor", stage.address4()
    # The buffers between the sources and a stopped reader hold about half of one host's tuples.
    sources, tuple_count = others[1:], 2000
    lab.reload_module()
    traffic.set_tunables(lab, sndbuf_bytes="8k", rcvbuf_bytes="8k")
    jobs = [stage.start(f"{example} stage {host} {len(sources)}")]
    jobs += [guest.start(f"{example} reader {host}") for guest in others[:2]]
    for job in jobs:
        job.wait_for_output("ready", stage.timeout)
    with suspend_job(others[0], jobs[1]):
        jobs += [guest.start(f"{example} source {host} {tuple_count}") for guest in sources]
        wait_until_stalled(stage)
        assert all(job.status is None for job in jobs), [job.output for job in jobs]
    for output in lab.wait(jobs)[1:3]:
        assert f"{len(sources) * 4 * tuple_count} tuples" in output, output
