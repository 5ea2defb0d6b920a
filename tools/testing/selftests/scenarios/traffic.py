# SPDX-License-Identifier: GPL-2.0
"""Verified one-way streams using ../traffic.c, and access to the module's sysfs files."""

from rdlab import Guest, Job, Lab

PORT = 4400
SYSFS = "/sys/kernel/rdgram"
ENDLESS = "-n 100000000 -s 8000"


def start(guest: Guest, arguments: str, wrapper: str = "") -> Job:
    """Start ../traffic.c under the command prefix wrapper, and wait until it is bound."""
    job = guest.start(f"exec {wrapper} build/selftests/traffic {arguments}")
    job.wait_for_output("bound", guest.timeout)
    return job


def wait_for_result(guest: Guest, job: Job) -> str:
    """Wait for job to exit, and return "done" or the name of an errno."""
    job.wait(guest.timeout)
    return job.output.split()[-1]


def send(guest: Guest, host: str, options: str = "") -> str:
    """Send to PORT on host and flush. Return "done" or the name of an errno."""
    return wait_for_result(guest, start(guest, f"{options} send {host} {PORT}"))


def stop(guest: Guest, job: Job) -> None:
    job.kill()
    job.wait(guest.timeout)


def read_counter(guest: Guest, name: str) -> int:
    return int(guest.run(f"cat {SYSFS}/stats/{name}"))


def wait_for_counter(guest: Guest, name: str, condition: str) -> None:
    """Wait until the counter meets condition, a test(1) comparison such as "-gt 0"."""
    guest.wait_until(f'read -r value < {SYSFS}/stats/{name}; [ "$value" {condition} ]')


def set_tunables(target: Guest | Lab, **settings: object) -> None:
    target.run("\n".join(f"echo {value} > {SYSFS}/{name}" for name, value in settings.items()))


class Stream:
    """A verified stream from guest 1 to guest 2."""

    def __init__(self, lab: Lab, size: str = "-n 50 -s 8000", sender_options: str = "",
                 port: int = PORT, receiver_options: str = "") -> None:
        self.source, self.sink = lab.guests[:2]
        self.receiver = start(self.sink, f"{receiver_options} -b {port} {size} receive")
        self.sender = start(self.source,
                            f"{size} {sender_options} send {self.sink.address4()} {port}")

    def wait_until_flowing(self) -> None:
        path = f"{SYSFS}/stats/rx_datagrams"
        self.sink.run(f'goal=$(($(cat {path}) + 100))\n'
                      f'until [ "$(cat {path})" -gt $goal ]; do sleep 0.05; done')

    def expect_complete(self) -> None:
        assert wait_for_result(self.source, self.sender) == "done", self.sender.output
        assert wait_for_result(self.sink, self.receiver) == "done", self.receiver.output

    def stop_and_verify(self) -> None:
        """End an ENDLESS stream. Both ends must still be running, as each exits on any error."""
        self.wait_until_flowing()
        assert self.sender.status is None, self.sender.output
        assert self.receiver.status is None, self.receiver.output
        stop(self.sink, self.receiver)
        assert wait_for_result(self.source, self.sender) == "ECONNREFUSED", self.sender.output


def expect_transfer(lab: Lab) -> None:
    """Check that a short stream from guest 1 to guest 2 completes."""
    Stream(lab).expect_complete()


def expect_outage(lab: Lab) -> None:
    """Check that a new socket with a 500 ms peer timeout cannot reach guest 2."""
    guest1, guest2 = lab.guests[:2]
    assert send(guest1, guest2.address4(), "-t 500") in ("EHOSTUNREACH", "ENETUNREACH")
