# SPDX-License-Identifier: GPL-2.0
"""Builds the minimal initramfs from which a guest mounts the host's root filesystem."""

import lzma
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

from .config import SOURCE, Config, LabError

BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "virtio_net")
MODPROBE = "/sbin/modprobe"


def format_cpio_entry(inode: int, name: str, mode: int, data: bytes) -> bytes:
    header_fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
    header = ("070701" + "".join(f"{n:08x}" for n in header_fields) + name + "\0").encode()
    return header + bytes(-len(header) % 4) + data + bytes(-len(data) % 4)


def get_modprobe_command(root: Path) -> list[str] | None:
    """Returns the modprobe argv for the modules under root, or None if there are none."""
    for release in root.glob("lib/modules/*"):
        return [MODPROBE, "-C", "/dev/null", "-d", str(root), "-S", release.name]
    return None


def read_boot_modules(modprobe: list[str]) -> dict[str, bytes]:
    """Returns the modules' contents by archive path. The paths sort in load order."""
    commands = subprocess.check_output([*modprobe, "--show-depends", "-a", *BOOT_MODULES],
                                       text=True)
    paths = dict.fromkeys(line.removeprefix("insmod ").strip()
                          for line in commands.splitlines() if line.startswith("insmod "))
    modules = {}
    for index, path in enumerate(paths):
        data = Path(path).read_bytes()
        if path.endswith(".xz"):
            data = lzma.decompress(data)
        modules[f"lab/modules/{index:02}.ko"] = data
    return modules


def build_image(config: Config) -> Path:
    busybox = shutil.which("busybox")
    if not busybox:
        raise LabError("busybox-static is missing: run tools/testing/lab/deps.sh")
    files = {"init": (SOURCE / "init").read_bytes(), "lab/busybox": Path(busybox).read_bytes()}

    root = config.kernel_directory / "root"
    script = "exit 0"  # this kernel has no loadable modules
    if modprobe := get_modprobe_command(root):
        files |= read_boot_modules(modprobe)
        modprobe[modprobe.index(str(root))] = f"/host{root}"
        script = f'exec {shlex.join(modprobe)} "$@"'
    files["lab/bin/modprobe"] = f"#!/lab/busybox sh\n{script}\n".encode()

    entries = [(name, stat.S_IFDIR | 0o755, b"") for name in ("lab", "lab/bin", "lab/modules")]
    entries += [(name, stat.S_IFREG | 0o755, data) for name, data in files.items()]
    entries.append(("TRAILER!!!", 0, b""))
    image = config.directory / "initramfs"
    image.write_bytes(b"".join(format_cpio_entry(inode, *entry)
                               for inode, entry in enumerate(entries, 1)))
    return image
