# SPDX-License-Identifier: GPL-2.0
"""`rdgram socket`, `class`, `group`, `stats`, `top` and `monitor`."""

import json
import subprocess
from operator import itemgetter

from rdlab import Guest, Job, Lab

from . import faults, traffic
from .inspection import (ABSENT_HOST, AS_NOBODY, GROUP, WITHOUT_CAPABILITY, Monitor, hold_sockets,
                         query_json, run_expecting_failure)
from .traffic import PORT, SYSFS, set_tunables

# Raw process names and their sanitized forms. Two of them have the same sanitized form.
PROCESS_NAMES = {b'a"b\\c\nd': 'a"b\\c?d', b"\xff\xc0\x80\xed\xa0\x80": "??????",
                 b"\x1b[2J\t\xc2\x9b": "?[2J???", b"\xe2\x80\xae\r\x7f\x01": "??????",
                 "数据库服务".encode(): "数据库服务", "é".encode() * 8: "ééééééé?", b"": "",
                 b'"} 1\nx{y="\\': '"} 1?x{y="\\'}


def read_raw_output(job: Job, guest: Guest) -> bytes:
    job.result(guest.timeout)
    return job.path.with_suffix(".out").read_bytes()


def test_process_names_are_sanitized(lab: Lab) -> None:
    guest1 = lab.guests[0]
    for index, name in enumerate(PROCESS_NAMES):
        hold_sockets(guest1, PORT + index, 1, name)
    output = read_raw_output(guest1.start("rdgram socket --json"), guest1)
    sockets = json.loads(output.decode())["sockets"]
    assert [socket["processes"][0]["name"] for socket in sockets] == list(PROCESS_NAMES.values())

    metrics = read_raw_output(guest1.start("rdgram stats --prometheus"), guest1)
    check = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True)
    assert check.returncode == 0, check.stderr
    series = [line.rpartition(" ")[0] for line in metrics.decode().splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))
    for line in ('rdgram_process_sockets{process="??????"} 2', "rdgram_live_sockets 8",
                 r'rdgram_process_queued_bytes{process="a\"b\\c?d"} 7',
                 f'rdgram_peer_up{{local="{guest1.address4()}",remote="{ABSENT_HOST}"}} 0'):
        assert line in metrics.decode().splitlines(), line

    job = guest1.start("set -e; export LC_ALL=C.UTF-8\n"
                       "rdgram socket; rdgram group; rdgram top -c 1 -i 0.05")
    text = read_raw_output(job, guest1)
    assert text.decode().replace("\n", "").isprintable(), text
    assert text.count("数据库服务[".encode()) == 3, text


def test_each_command_has_help_and_rejects_extra_arguments(lab: Lab) -> None:
    lab.guests[0].run("""for name in peer socket class group stats monitor top doctor; do
            rdgram $name --help | grep -q "^  rdgram $name"
            status=0; rdgram $name too many words 2> /tmp/error || status=$?
            [ $status = 2 ]; grep -q "rdgram $name --help" /tmp/error
        done""")


def test_a_stall_is_traced_to_its_reader(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    set_tunables(lab, sndbuf_bytes="64k", rcvbuf_bytes="64k")
    traffic.start(guest2, f"-b {PORT} -w /never receive")
    traffic.start(guest1, f"-b {PORT + 1} {traffic.ENDLESS} send {guest2.address4()} {PORT}")
    traffic.start(guest1, f"-b {PORT + 2} abandon {ABSENT_HOST} {PORT}")
    traffic.start(guest1, f"-b {PORT + 3} receive")
    guest2.wait_until("rdgram socket --waiting | grep -q ' full .*traffic'")
    guest1.wait_until(f"rdgram socket -w | grep -q ' {guest2.address4()}:{PORT} .* reader '")

    sender, closed = sorted(query_json(guest1, "socket --waiting")["sockets"],
                            key=itemgetter("local_port"))
    assert (sender["state"], sender["processes"][0]["name"]) == ("open", "traffic")
    assert sender["queued_bytes"] == 8000 * sender["queued_datagrams"] > 0
    assert (closed["state"], closed["processes"], closed["queued_bytes"]) == ("lingering", [], 1000)
    wait_reasons = [(flow["remote"], flow["waits_for"]) for flow in closed["flows"]]
    assert wait_reasons == [(ABSENT_HOST, "path")]
    reader, = query_json(guest2, f"socket --port {PORT}")["sockets"]
    assert 8000 < reader["rcvbuf_used"] <= reader["rcvbuf"]

    peer, = query_json(guest1, "peer show $LAB_PEER")["peers"]
    assert 0 < peer["queued_bytes"] < peer["tx_bytes"]
    assert {conn["class"] for conn in peer["connections"]} == {0}
    assert "not a peer" in run_expecting_failure(guest1, "rdgram peer show 192.0.2.201")
    assert query_json(guest1, "class")["classes"][0]["sockets"] == 3
    set_tunables(guest1, linger_ms=0)


def test_class_changes_need_privilege_and_valid_values(lab: Lab) -> None:
    guest1 = lab.guests[0]
    guest1.run("rdgram class set 2 tos 0x20 weight 9 max_rate 64k group daemon")
    for command, status, message in (
            (f"{AS_NOBODY} rdgram class set 2 weight 1", 1, "CAP_NET_ADMIN"),
            (f"{WITHOUT_CAPABILITY} rdgram class set 2 weight 1", 1, "CAP_NET_ADMIN"),
            (f"{WITHOUT_CAPABILITY} rdgram peer block $LAB_PEER", 1, "CAP_NET_ADMIN"),
            (f"echo none | {WITHOUT_CAPABILITY} tee {SYSFS}/allow", 1, "not permitted"),
            ("unshare -rn rdgram class set 2 weight 1", 1, "CAP_NET_ADMIN"),
            ("rdgram class set 2 weight 1 rate 5", 2, "unknown setting 'rate'"),
            ("rdgram class set 2 weight 0", 2, "invalid weight '0'"),
            ("rdgram class set 8 weight 1", 2, "from 0 to 7")):
        assert message in run_expecting_failure(guest1, command, status), command
    changed = query_json(guest1, "class", AS_NOBODY)["classes"][2]
    assert [changed[key] for key in ("tos", "weight", "max_rate", "group")] == [32, 9, 65536, 1]


def test_rates_are_shown(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    interval = 0.5 * lab.config.slowdown
    stream = traffic.Stream(lab, traffic.ENDLESS)
    stream.wait_until_flowing()
    first, second = map(json.loads, guest2.run(f"rdgram stats -j -c 2 -i {interval}").splitlines())
    increase = second["counters"]["rx_bytes"] - first["counters"]["rx_bytes"]
    assert 0 < second["rates"]["rx_bytes"] <= increase / interval
    assert second["gauges"]["live_sockets"]
    sample = query_json(guest2, f"top -c 1 -i {interval}")
    assert sample["rx_bytes_per_s"] == sample["peers"][0]["rx_bytes_per_s"] > 0
    assert round(sample["rx_bytes_per_s"] / sample["rx_datagrams_per_s"]) == 8000
    screen = guest2.run(f"LC_ALL=C.UTF-8 rdgram top -c 1 -i {interval}")
    assert "█" in screen and f"\n{guest1.address4()} " in screen, screen
    traffic.stop(guest2, stream.receiver)
    error = run_expecting_failure(guest1, "unshare --net rdgram stats")
    assert "initial network namespace" in error


def test_top_restores_the_terminal(lab: Lab) -> None:
    guest1 = lab.guests[0]
    guest1.run("mkdir -p /dev/pts; mount -t devpts pts /dev/pts")
    for key in ("q", r"\003"):
        guest1.run(f"""cd /tmp; : > screen
            {{ until grep -q Received screen; do sleep 0.1; done; printf '{key}'
              until grep -q ended screen; do sleep 0.1; done; }} |
            TERM=linux script -qfc 'trap : INT; stty -g > before; rdgram top -i 0.1
                                    stty -g > after; echo end""ed' screen
            cmp before after; grep -qF '[?25h' screen""")
    guest1.run("umount /dev/pts")


def test_events_stay_in_their_namespace(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    other_monitor = guest1.start("exec unshare --net rdgram monitor")
    monitor = Monitor(guest1, AS_NOBODY)
    assert traffic.send(guest1, guest2.address4()) == "ECONNREFUSED"
    monitor.expect("peer-up", remote=guest2.address4())
    monitor.expect("send-failed", remote_port=PORT, datagrams=1, cause="Connection refused")
    guest1.run("rdgram peer reset $LAB_PEER; rdgram peer block $LAB_PEER6")
    monitor.expect("conn-closed", cause="Software caused connection abort")
    assert traffic.send(guest2, guest1.address6()) == "EACCES"
    monitor.expect("conn-denied", remote=guest2.address6())

    set_tunables(guest1, linger_ms=100)
    guest1.run(f"build/selftests/traffic -b {PORT} -n 3 abandon {ABSENT_HOST} {PORT}")
    monitor.expect("linger-discard", local_port=PORT, datagrams=3, uid=0)
    set_tunables(guest1, linger_ms=60000)
    guest1.run(f"build/selftests/traffic -n 5 abandon {ABSENT_HOST} {PORT}; rmmod rdgram")
    assert monitor.job.wait(guest1.timeout) == other_monitor.wait(guest1.timeout) == 1
    assert '"datagrams":5' in monitor.job.output, "expected an event for 5 discards at unload"
    assert other_monitor.output == "rdgram monitor: the module has been unloaded\n"


def send_signal(guest: Guest, job: Job, name: str) -> None:
    guest.run(f"kill -{name} -{job.path.with_suffix('.pid').read_text()}")


def test_lost_events_are_reported(lab: Lab) -> None:
    guest1 = lab.guests[0]
    limit = "/proc/sys/net/core/rmem_max"
    with faults.run_around(guest1, f"cat {limit} > /tmp/limit; echo 8192 > {limit}",
                           f"cat /tmp/limit > {limit}"):
        monitor = Monitor(guest1)
    send_signal(guest1, monitor.job, "STOP")
    traffic.stop(guest1, hold_sockets(guest1, PORT, 100))
    send_signal(guest1, monitor.job, "CONT")
    monitor.expect("lost")


def test_slow_member_is_shown_and_then_dropped(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    set_tunables(lab, sndbuf_bytes="16k", rcvbuf_bytes="16k")
    monitor = Monitor(guest2)
    member = guest2.start(f"exec build/selftests/traffic -n 999 "
                          f"subscribe {guest1.address4()} {PORT}")
    member.wait_for_output("joined", guest2.timeout)
    send_signal(guest2, member, "STOP")
    assert query_json(guest1, "group") == {"members": [], "listeners": [
        {"group": GROUP, "group_port": PORT, "source": guest1.address4(),
         "host": guest2.address4()}]}
    traffic.start(guest1, f"-n 999 send {GROUP} {PORT}")
    guest2.wait_until(f"rdgram group | grep -q '^{GROUP}:{PORT} .* slow .* traffic'")
    flow, = query_json(guest1, "socket")["sockets"][0]["flows"]
    assert (flow["group"], flow["remote"]) == (GROUP, guest2.address4())
    set_tunables(guest2, peer_timeout_ms=100)
    monitor.expect("member-dropped", group=GROUP, remote=guest1.address4())
    assert query_json(guest2, "group")["members"][0]["state"] == "dropped"
