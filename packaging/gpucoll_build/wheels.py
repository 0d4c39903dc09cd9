"""From a wheel to a folder, and back."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from .commands import run_module

REQUIREMENTS = ["wheel>=0.45"]


def unpack(wheel: Path, folder: Path) -> Path:
    run_module("wheel", "unpack", wheel, "--dest", folder)
    (tree,) = folder.iterdir()
    return tree


def pack(tree: Path, platform: str, folder: Path) -> Path:
    """The package calls C through ctypes, so one wheel serves every Python."""
    (info,) = tree.glob("*.dist-info")
    lines = ["Wheel-Version: 1.0", "Generator: gpucoll_build", "Root-Is-Purelib: false"]
    lines += [f"Tag: py3-none-{name}" for name in platform.split(".")]
    (info / "WHEEL").write_text("\n".join(lines) + "\n")
    with tempfile.TemporaryDirectory() as empty:
        run_module("wheel", "pack", tree, "--dest-dir", empty)
        (wheel,) = Path(empty).iterdir()
        return Path(shutil.move(wheel, folder / wheel.name))
