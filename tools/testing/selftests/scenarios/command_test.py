# SPDX-License-Identifier: GPL-2.0
"""`rdgram ping` and `rdgram cat`."""

import json

from rdlab import Job, Lab

from .traffic import PORT, SYSFS


def start_listener(lab: Lab, redirection: str) -> Job:
    """Start `rdgram cat --listen` on guest 2, with redirection applied to its output."""
    guest2 = lab.guests[1]
    guest2.wait_until(f"[ $(cat {SYSFS}/stats/live_sockets) = 0 ]")
    job = guest2.start(f"rdgram cat --listen {PORT} {redirection}")
    guest2.wait_until_bound()
    return job


def test_ping_gets_replies(lab: Lab) -> None:
    guest1 = lab.guests[0]
    for host in ("$LAB_PEER", "$LAB_PEER6", "fe80::2%eth0", "127.0.0.1"):
        output = guest1.run(f"rdgram ping -c 3 -i 0 -W {guest1.timeout} {host}")
        assert "3 sent, 3 answered" in output, output


def test_ping_fails_without_a_reply(lab: Lab) -> None:
    guest1 = lab.guests[0]
    job = guest1.start("rdgram ping -c 1 -W 0.2 --json 192.0.2.200")
    assert job.wait(guest1.timeout) == 1, job.output
    assert json.loads(job.output)["received"] == 0, job.output


def test_cat_copies_a_file(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    listener = start_listener(lab, "| cksum")
    sent = guest1.run(f"head -c {5000001 // lab.config.slowdown} /dev/urandom > /tmp/file\n"
                      f"rdgram cat $LAB_PEER {PORT} < /tmp/file; cksum < /tmp/file")
    assert listener.result(guest2.timeout) == sent


def test_cat_fails_unless_all_is_delivered(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    command = f"echo data | rdgram cat $LAB_PEER {PORT}"
    assert guest1.start(command).wait(guest1.timeout) == 1
    listener = start_listener(lab, "> /dev/full")
    assert guest1.start(command).wait(guest1.timeout) == 1
    assert listener.wait(guest2.timeout) == 1
