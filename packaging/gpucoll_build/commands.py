"""Running the tools of the build."""

from __future__ import annotations

import shlex
import subprocess
import sys
from pathlib import Path


def run(*command: str | Path, cwd: Path | None = None) -> None:
    """A tool that fails has said why, so the build ends with no traceback."""
    if subprocess.run(command, cwd=cwd, check=False).returncode:
        raise SystemExit(f"gpucoll: this failed: {shlex.join(map(str, command))}")


def run_module(*command: str | Path) -> None:
    run(sys.executable, "-m", *command)


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)
