# SPDX-License-Identifier: GPL-2.0
"""Boot emulated hosts that are joined by software RDMA, and run commands on them."""

import argparse
import contextlib
import math
import os
import select
import shlex
import signal
import socket
import sys
import termios
import tty
from pathlib import Path

from .config import Config, LabError
from .job import Job
from .lab import Lab

SHELL_EXITED = b"\x04"
DETACH_KEY = b"\x1d"


def make_script(words: list[str]) -> str:
    """Treats one word as a shell script, "-" as standard input, and several as an argv."""
    if words == ["-"]:
        return sys.stdin.read()
    return words[0] if len(words) == 1 else shlex.join(words)


def relay_jobs(jobs: dict[str, Job], timeout: float) -> int:
    """Prints each job's output, prefixed by its key. Returns the first non-zero status, or 0."""
    def relay_new_output() -> bool:
        statuses = [job.status for job in jobs.values()]
        for prefix, job in jobs.items():
            job.console.check_alive()
            for line in job.read_new_output(whole_lines=bool(prefix)).splitlines(keepends=True):
                print(prefix + line, end="", flush=True)
        return None not in statuses

    next(iter(jobs.values())).wait_for(relay_new_output, timeout)
    return next((job.status for job in jobs.values() if job.status), 0)


def run_in_new_lab(options: argparse.Namespace) -> int:
    script = make_script(options.command)
    config = Config.from_options(options)
    with Lab(config) as lab:
        for number, server_script in options.start:
            lab.guests[int(number) - 1].start(server_script)
        guests = [guest for guest in lab.guests if not options.on or guest.number in options.on]
        if not guests:
            raise LabError(f"invalid --on {options.on}: expected 1 to {config.guests}")
        jobs = {f"[{guest.number}] " if len(guests) > 1 else "": guest.start(script)
                for guest in guests}
        return relay_jobs(jobs, options.timeout or 300 * config.slowdown)


def keep_lab_up(options: argparse.Namespace) -> int:
    with Lab(Config.from_options(options)) as lab:
        stop_signals = {signal.SIGINT, signal.SIGTERM}
        for signal_number in stop_signals:
            signal.signal(signal_number, signal.default_int_handler)
        print(f"{len(lab.guests)} guests are up; interrupt to stop them.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            signal.pause()
    return 0


def get_guest_directory(options: argparse.Namespace) -> Path:
    return Config(name=options.name).directory / f"guest{options.guest}"


def run_in_existing_lab(options: argparse.Namespace) -> int:
    job = Job(get_guest_directory(options), make_script(options.command))
    try:
        return relay_jobs({"": job}, options.timeout or math.inf)
    except KeyboardInterrupt:
        job.kill()
        raise


def relay_terminal(serial_port: socket.socket) -> None:
    while True:
        if serial_port in select.select([serial_port, sys.stdin], [], [])[0]:
            data, exited, _ = (serial_port.recv(4096) or SHELL_EXITED).partition(SHELL_EXITED)
            os.write(sys.stdout.fileno(), data)
            if exited:
                return
        else:
            keys = os.read(sys.stdin.fileno(), 4096)
            if not keys or DETACH_KEY in keys:
                return
            serial_port.sendall(keys)


def open_shell(options: argparse.Namespace) -> int:
    if not sys.stdin.isatty():
        raise LabError("standard input is not a terminal; use `lab exec`")
    os.chdir(get_guest_directory(options))  # sun_path is limited to 108 bytes
    with socket.socket(socket.AF_UNIX) as serial_port:
        serial_port.connect("shell")
        print("Exit the shell, or press Ctrl-], to leave.")
        settings = termios.tcgetattr(sys.stdin)
        tty.setraw(sys.stdin)
        try:
            serial_port.sendall(b"\n")
            relay_terminal(serial_port)
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)
    return 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="lab", description=__doc__)
    subcommands = parser.add_subparsers(required=True, metavar="VERB")
    parsers = {}
    for name, action, summary in (
            ("run", run_in_new_lab, "boot, run a command on each guest, and stop"),
            ("up", keep_lab_up, "boot, and stay up until interrupted"),
            ("exec", run_in_existing_lab, "run a command in a lab that is up"),
            ("shell", open_shell, "open a shell in a lab that is up")):
        parsers[name] = subcommands.add_parser(name, help=summary, description=summary)
        parsers[name].set_defaults(action=action)
    for name in ("run", "up"):
        Config.add_options(parsers[name])
    for name in ("exec", "shell"):
        parsers[name].add_argument("--name", default=Config.name)
        parsers[name].add_argument("guest", type=int)
    for name in ("run", "exec"):
        parsers[name].add_argument("-t", "--timeout", type=float, metavar="SECONDS")
        parsers[name].add_argument("command", nargs="+", help="a shell script, or - to read one")
    parsers["run"].add_argument("--on", type=int, action="append", metavar="N",
                                help="run the command on this guest only")
    parsers["run"].add_argument("--start", nargs=2, action="append", default=[],
                                metavar=("N", "SCRIPT"), help="first start a server on guest N")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    try:
        return int(options.action(options))
    except (LabError, OSError) as error:
        print(f"lab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
