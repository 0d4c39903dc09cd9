"""Copying hwloc, libuv, Jansson and what they need into a prefix, with auditwheel."""

from __future__ import annotations

import re
import shutil
import sys
import sysconfig
from pathlib import Path

from . import licences, wheels
from .commands import output, run, run_module
from .native import LIBDIR, binaries

REQUIREMENTS = ["auditwheel>=6.4", "patchelf>=0.19"]

# A run path leads here. It must not lead to the folder above, which has our libnccl.
FOLDER = f"{LIBDIR}/gpucoll/bundled"
THIS_MACHINE = sysconfig.get_platform().replace("-", "_")


def _repair(prefix: Path, work: Path) -> tuple[Path, str]:
    """Returns a repaired copy and its platform.

    auditwheel's run paths hold only within a package, so the prefix poses as one.
    """
    tree, info = work / "posing", work / "posing/gpucoll-0.dist-info"
    shutil.copytree(prefix, tree / "gpucoll")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: gpucoll\nVersion: 0\n")
    wheel = wheels.pack(tree, THIS_MACHINE, work)
    options = [f"--lib-sdir=/{FOLDER}", "--exclude=libmpi*"]
    run_module("auditwheel", "repair", *options, "-w", work / "repaired", wheel)
    (wheel,) = (work / "repaired").iterdir()
    return wheels.unpack(wheel, work / "unpacked"), wheel.stem.split("-")[-1]


def _originals(copies: list[Path], program: Path) -> list[Path]:
    """auditwheel puts a hash in the name of each copy."""
    paths = re.findall(r"=> (/.*) \(0x", output("ldd", program))
    by_name = {path.name: path for path in (Path(text).resolve() for text in paths)}
    return [by_name[re.sub(r"-[0-9a-f]{8}\.", ".", copy.name)] for copy in copies]


def _rename_symbols(prefix: Path, work: Path) -> None:
    """auditwheel renames only the files.

    The loader would still bind the calls of a program, or of its MPI, to our copies
    of these libraries, or ours to theirs, and so mix two releases.
    """
    libraries = (prefix / FOLDER).iterdir()
    listing = output("nm", "--dynamic", "--defined-only", *libraries)
    names = set(re.findall(r"^\w+ [BDRTVW] ([a-z]\w*)", listing, re.MULTILINE))
    table = work / "symbols"
    table.write_text("".join(f"{name} gc_bundled_{name}\n" for name in sorted(names)))
    for binary in binaries(prefix):
        run("patchelf", "--rename-dynamic-symbols", table, binary)


def _restore_run_paths(prefix: Path) -> None:
    """auditwheel leaves DT_RPATH, which would also steer the search for NCCL and MPI.

    Setting it again makes it DT_RUNPATH, as after `make install`.
    """
    for binary in binaries(prefix):
        if folders := output("patchelf", "--print-rpath", binary).strip():
            run("patchelf", "--set-rpath", folders, binary)


def _keep_licences(texts: dict[Path, list[Path]], info: Path) -> None:
    for library, files in texts.items():
        folder = info / "licenses" / library.name.split(".")[0]
        folder.mkdir(parents=True)
        for file in files:
            shutil.copy(file, folder)


def bundle(prefix: Path, info: Path, work: Path) -> str:
    """Returns the wheel's platform. `info` is its .dist-info folder."""
    repaired, platform = _repair(prefix, work)
    copies = list((repaired / "gpucoll" / FOLDER).iterdir())
    originals = _originals(copies, prefix / "bin/gpucoll-info")  # it links them all
    texts = {library: licences.find(library) for library in originals}
    if unknown := [str(library) for library, files in texts.items() if not files]:
        print(
            f"gpucoll: no package of the system has the licence of {', '.join(unknown)}."
            "\nThe wheel holds no copy of any library, and serves this machine alone.",
            file=sys.stderr,
        )
        return THIS_MACHINE
    shutil.copytree(repaired / "gpucoll", prefix, dirs_exist_ok=True)
    _keep_licences(texts, info)
    _rename_symbols(prefix, work)
    _restore_run_paths(prefix)
    return platform
