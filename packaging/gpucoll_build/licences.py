"""The licence of a library on this machine, from the package that installed it."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path


def _ask(*command: str | Path) -> list[str]:
    """No lines if this machine lacks that package manager, or it lacks the answer."""
    if not shutil.which(command[0]):
        return []
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return [] if result.returncode else result.stdout.splitlines()


def _from_dpkg(library: Path) -> list[Path]:
    # With a merged /usr, dpkg may know the file by its old name.
    pattern = "*" + str(library).removeprefix("/usr")
    packages = [line.split(":")[0] for line in _ask("dpkg-query", "--search", pattern)]
    notices = [Path("/usr/share/doc", name, "copyright") for name in packages]
    text = "".join(notice.read_text("utf-8") for notice in notices if notice.exists())
    # Debian's notices only point to the texts of the common licences.
    common = re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", text)
    return notices + [Path(path) for path in sorted(set(common))]


def _from_rpm(library: Path) -> list[Path]:
    return [Path(line) for line in _ask("rpm", "-q", "--licensefiles", "-f", library)]


def find(library: Path) -> list[Path]:
    """Empty for a library from elsewhere, such as a module or conda."""
    files = _from_dpkg(library) or _from_rpm(library)
    return [file for file in files if file.is_file()]
