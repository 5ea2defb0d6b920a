# SPDX-License-Identifier: GPL-2.0
"""The command takes values as people type them, or names the cause."""

from rdlab import Lab

from .inspection import define_host, query_json, run_expecting_failure
from .traffic import SYSFS

CLASS_DIRECTORY = f"{SYSFS}/classes/2"


def expect_settings(lab: Lab, setting: str, file_name: str, expected: dict[str, int]) -> None:
    output = lab.guests[0].run("\n".join(
        f"rdgram class set 2 {setting} '{text}'; cat {CLASS_DIRECTORY}/{file_name}"
        for text in expected))
    assert dict(zip(expected, map(int, output.split()))) == expected


def test_rates(lab: Lab) -> None:
    expect_settings(lab, "max_rate", "max_rate", {
        "1.5G": 3 << 29, "none": 0, "1Gbit": 125_000_000, "0": 0, "100MB/s": 100 << 20,
        "100Mb/s": 12_500_000, "2.5 Gbps": 312_500_000, "1T": 1 << 40, "1000": 1000})
    assert " 1000 B " in lab.guests[0].run("rdgram class")


def test_rate_means_the_same_as_in_sysfs(lab: Lab) -> None:
    texts = ("100MB", "64kB", "3m", "1GiB")
    output = lab.guests[0].run("\n".join(
        f"echo {text} > {CLASS_DIRECTORY}/max_rate; cat {CLASS_DIRECTORY}/max_rate"
        for text in texts))
    expect_settings(lab, "max_rate", "max_rate", dict(zip(texts, map(int, output.split()))))


def test_dscp(lab: Lab) -> None:
    expect_settings(lab, "dscp", "tos",
                    {"46": 184, "af41": 136, "EF": 184, "CS5": 160, "0x1a": 104})


def test_invalid_value_changes_nothing(lab: Lab) -> None:
    guest = lab.guests[0]
    for arguments, message in (
            ("max_rate 100mbps", "bits such as 10Gbit"), ("max_rate 100Mb", "bits such as 10Gbit"),
            ("max_rate 1,5G", "1.5GB/s"), ("max_rate 100.000", "1.5GB/s"),
            ("max_rate 1bit", "1000 to"), ("max_rate 2T", "1000 to"), ("max_rate nan", "1.5GB/s"),
            ("dscp 64", "0 to 63"), ("dscp AF44", "0 to 63"), ("tos 256", "0 to 255")):
        command = f"rdgram class set 2 weight 77 {arguments}"
        assert message in run_expecting_failure(guest, command, 2), command
    assert "every user" in run_expecting_failure(guest, "rdgram class set 0 group daemon", 2)
    assert query_json(guest, "class")["classes"][2]["weight"] == 4


def test_times_and_sizes(lab: Lab) -> None:
    guest = lab.guests[0]
    report = query_json(guest, "ping -c 2 -i 100ms -W 1min -s 1.5k 127.0.0.1")
    assert (report["received"], report["size"]) == (2, 1536)
    for arguments, message in (("-i 100x", "such as 2, 0.5s or 100ms"), ("-i -1", "such as 2"),
                               ("-W 999us", "0.001 to 86400"), ("-W 25h", "0.001 to 86400"),
                               ("-s 1.5", "such as 512"), ("-s 16.1M", "at most 16 MiB")):
        assert message in run_expecting_failure(guest, f"rdgram ping {arguments} ::1", 2), arguments


def test_name_resolves_to_its_rdma_address(lab: Lab) -> None:
    """The spare rail has no RDMA device. The resolver prefers its IPv6 address."""
    guest1, guest2 = lab.guests
    prefix = define_host(guest1, "db2", [guest2.address6(1), guest2.address4()])
    assert guest1.run(f"{prefix} getent ahosts db2").startswith(guest2.address6(1))
    assert query_json(guest1, "ping -c 1 -W 1min db2", prefix)["address"] == guest2.address4()
    peer, = query_json(guest1, "peer db2", prefix)["peers"]
    assert peer["remote"] == guest2.address4()
    assert "unknown verb 'blok'" in run_expecting_failure(guest1, "rdgram peer blok db2", 2)
