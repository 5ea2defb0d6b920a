# SPDX-License-Identifier: GPL-2.0
"""The echo examples: each language's client against the server."""

from rdlab import Lab

from .marks import for_each
from .preload import JAVA, RUN_UDP, run_server
from .traffic import PORT

CLIENTS = {
    "uring": "build/selftests/client-uring",
    "python": "python3 -IS userspace/examples/echo/client.py",
    "go": "build/selftests/client-go",
    "java": f"{RUN_UDP} {JAVA.removesuffix(' Channels')} Client",
}
MAX_UDP_BYTES = 65507


@for_each(CLIENTS)
def test_client_gets_its_echoes(lab: Lab, language: str) -> None:
    """The second word exceeds UDP's maximum datagram size, except in the UDP program."""
    guest1, guest2 = lab.guests
    host = "$LAB_PEER6" if language in ("python", "java") else "$LAB_PEER"
    word_bytes = MAX_UDP_BYTES if language == "java" else 100000
    with run_server(guest2, f"build/selftests/server-epoll {PORT}"):
        output = guest1.run(f"{CLIENTS[language]} {host} {PORT} "
                            f"one $(printf %0{word_bytes}d 0) three")
    assert output.split() == ["one", "0" * word_bytes, "three"], output[:500]


@for_each(["uring", "go"])
def test_client_reports_a_missing_server(lab: Lab, language: str) -> None:
    guest1 = lab.guests[0]
    job = guest1.start(f"{CLIENTS[language]} $LAB_PEER6 {PORT} word")
    assert job.wait(guest1.timeout) == 1, job.output
    assert "no socket is bound" in job.output or "refused" in job.output, job.output
