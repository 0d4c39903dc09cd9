"""pip's build backend: setuptools for the Python package, and make for the rest.

The wheel holds an installation of gpucoll, which pip lays out under the prefix of the
environment. So the commands are the programs themselves, with no Python in front, and
they find the library by a relative path, as after `make install`.
"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from setuptools import build_meta
from setuptools.build_meta import (
    build_editable,
    get_requires_for_build_editable,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

from . import bundle, native, wheels

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def _holds_library(settings: dict[str, str] | None) -> bool:
    choice = (settings or {}).get("library", "bundled")
    if choice not in ("bundled", "external"):
        raise SystemExit(
            f"gpucoll: the setting library is {choice!r}.\nPass bundled or external."
        )
    return choice == "bundled"


def get_requires_for_build_wheel(
    config_settings: dict[str, str] | None = None,
) -> list[str]:
    if not _holds_library(config_settings):
        return []
    native.check_machine()
    return native.requirements() + bundle.REQUIREMENTS + wheels.REQUIREMENTS


def _add_installation(tree: Path, prefix: Path) -> None:
    (info,) = tree.glob("*.dist-info")
    data = info.with_suffix(".data")
    data.mkdir()
    (prefix / "bin").rename(data / "scripts")
    prefix.rename(data / "data")


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    if not _holds_library(config_settings):
        return str(build_meta.build_wheel(wheel_directory, None, metadata_directory))
    native.check_machine()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder).resolve()
        package = build_meta.build_wheel(folder, None, metadata_directory)
        tree = wheels.unpack(work / package, work / "package")
        (info,) = tree.glob("*.dist-info")
        prefix = native.install(work)
        platform = bundle.bundle(prefix, info, work)
        _add_installation(tree, prefix)
        return wheels.pack(tree, platform, Path(wheel_directory)).name


def get_requires_for_build_sdist(
    config_settings: dict[str, str] | None = None,
) -> list[str]:
    native.check_machine()
    return native.requirements()


def build_sdist(
    sdist_directory: str, config_settings: dict[str, str] | None = None
) -> str:
    """The release tarball, with the metadata that an index asks for."""
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder).resolve()
        release = native.make_release(work)
        info = work / prepare_metadata_for_build_wheel(folder)
        shutil.copy(info / "METADATA", release / "PKG-INFO")
        name = str(Path(sdist_directory, release.name))
        archive = shutil.make_archive(name, "gztar", release.parent, release.name)
        return Path(archive).name
