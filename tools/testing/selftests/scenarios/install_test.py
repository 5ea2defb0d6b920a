# SPDX-License-Identifier: GPL-2.0
"""The steps of install.rst, on two fresh Debian 12 systems without access to the checkout.

Guest 1 installs the packages, and guest 2 a clone of the last commit. Each compiles the
module, which takes many minutes under emulation.
"""

import contextlib
import json
import shlex
import shutil
import subprocess
from collections.abc import Iterator

from rdlab import CHECKOUT, Guest, Job, Lab
from rdlab.config import SOURCE, fetch_kernel

from .marks import only_with
from .traffic import SYSFS, stop

BUILD_SECONDS = 7200
ROOT = "/run/system/root"
# Debian 12's GCC builds the module, but is too old for userspace.
COMPILER = "clang-22"

MOUNT = f"""
modprobe -a loop squashfs overlay
mkdir /run/system; mount -t tmpfs -o size=1g system /run/system; cd /run/system
mkdir image changes work root
mount -o loop,ro "$image" image
mount -t overlay -o lowerdir=image,upperdir=changes,workdir=work system root
for dir in dev proc sys; do mount --bind /$dir root/$dir; done
cp -r /run/lab/media/. {ROOT}/srv"""

# One script for each guest.
INSTALL = ["apt-get install -y /srv/*.deb",
           f"git clone file:///srv/rdgram.git; cd rdgram; make CC={COMPILER}; make install"]
REMOVE = ["apt-get purge -y rdgram-dkms rdgram-tools librdgram0 librdgram-dev",
          "cd rdgram; make uninstall"]

SETTINGS = {
    "/etc/modules-load.d/rdgram.conf": "rdgram",
    "/etc/modprobe.d/rdgram.conf": "options rdgram allow=192.0.2.0/24 linger_bytes=1G",
    "/etc/tmpfiles.d/rdgram.conf": f"w {SYSFS}/classes/6/tos - - - - 0xb8",
}

# Excludes the logs, caches and state files of apt, dpkg and DKMS.
LIST_FILES = """find /etc /usr /var /boot /opt \\( ! -type d -o -name '*rdgram*' \\) |
    grep -vE '^/var/(log|cache|lib/apt)/|^/var/lib/dpkg/[^/]*$|^/var/lib/dkms/mok\\.'"""


def start_in_chroot(guest: Guest, script: str) -> Job:
    """Start script in the fresh system of guest."""
    return guest.start(f"exec env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin "
                       f"/usr/sbin/chroot {ROOT} sh -ec {shlex.quote(f'cd; {script}')}")


def run_in_chroots(lab: Lab, scripts: str | list[str], seconds: int = 600) -> list[str]:
    """Run one script in both fresh systems, or one of a list in each. Return the outputs."""
    guest_scripts = [scripts] * len(lab.guests) if isinstance(scripts, str) else scripts
    jobs = [start_in_chroot(guest, script) for guest, script in zip(lab.guests, guest_scripts)]
    return [job.result(seconds) for job in jobs]


def build_install_media(lab: Lab) -> None:
    media = lab.config.directory / "media"
    subprocess.run(["git", "clone", "--quiet", "--bare", CHECKOUT, media / "rdgram.git"],
                   check=True)
    build = subprocess.run(["make", "-C", CHECKOUT, "deb"], text=True,
                           stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert not build.returncode, build.stdout
    for package in (CHECKOUT / "build/deb").glob("*.deb"):
        if "dbgsym" not in package.name:
            shutil.copy(package, media)


@contextlib.contextmanager
def mount_new_systems(lab: Lab) -> Iterator[None]:
    subprocess.run([SOURCE / "deps.sh", "install"], check=True)
    image = fetch_kernel("system") / "root.squashfs"
    for guest in lab.guests:
        guest.unload_module()
    lab.run(f"image={shlex.quote(f'/host{image}')}{MOUNT}")
    yield
    lab.run("umount --recursive --lazy /run/system; rmdir /run/system")


def expect_bench_to_run(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    server = start_in_chroot(guest2, "exec rdgram bench --server")
    guest2.wait_until("ss -Hltn | grep -q :18700")
    report = start_in_chroot(
        guest1, f"rdgram bench --quick --json -T rdgram {guest2.address4()} 2> /dev/null")
    results = json.loads(report.result(5 * guest1.timeout))["results"]
    assert results and all(case["transports"]["rdgram"]["bytes_per_s"] > 0 for case in results)
    stop(guest2, server)


def expect_programs_to_build_and_run(lab: Lab) -> None:
    run_in_chroots(lab, f"""rdgram run true
        {COMPILER} -std=gnu23 -o /tmp/cache \\
            $(find /usr/share/doc /usr/local/share -name page-cache.c) \\
            $(pkg-config --cflags --libs rdgram)
        ldd /tmp/cache | grep 'librdgram.so.0 => /'""")


def expect_settings_to_persist(lab: Lab) -> None:
    """Run systemd-modules-load and systemd-udevd, which apply SETTINGS at boot."""
    run_in_chroots(lab, "\n".join(f"echo '{line}' > {path}" for path, line in SETTINGS.items()))
    daemons = [start_in_chroot(guest, "exec /lib/systemd/systemd-udevd") for guest in lab.guests]
    run_in_chroots(lab, "until SYSTEMD_IGNORE_CHROOT=1 udevadm control --ping; do sleep 0.1; done",
                   lab.guests[0].timeout)
    script = f"/lib/systemd/systemd-modules-load 2> /dev/null; cd {SYSFS}\ncat allow linger_bytes"
    for output in run_in_chroots(lab, script):
        assert output.split() == ["192.0.2.0/24", str(1 << 30)], output
    for guest, daemon in zip(lab.guests, daemons):
        guest.wait_until(f"[ $(cat {SYSFS}/classes/6/tos) = {0xb8} ]")
        stop(guest, daemon)
    run_in_chroots(lab, f"rmmod rdgram; rm {' '.join(SETTINGS)}")


@only_with(kernel="6.12")
def test_from_packages_and_from_a_clone(lab: Lab) -> None:
    build_install_media(lab)
    with mount_new_systems(lab):
        before = run_in_chroots(lab, LIST_FILES)
        run_in_chroots(lab, INSTALL, BUILD_SECONDS)
        module_paths = run_in_chroots(lab, "modprobe rdgram; modinfo -n rdgram")
        assert "/updates/dkms/rdgram.ko" in module_paths[0], module_paths
        assert "/updates/rdgram.ko" in module_paths[1], module_paths
        expect_bench_to_run(lab)
        expect_programs_to_build_and_run(lab)
        run_in_chroots(lab, "rmmod rdgram")
        expect_settings_to_persist(lab)

        run_in_chroots(lab, REMOVE)
        for old, new in zip(before, run_in_chroots(lab, LIST_FILES)):
            assert not (changed := set(old.splitlines()) ^ set(new.splitlines())), changed
        run_in_chroots(
            lab, "if grep rdgram /lib/modules/*/modules.dep /etc/ld.so.cache; then exit 1; fi")
