"""The first release, to measure against. It runs with this environment's libraries."""

import subprocess
import sys
from pathlib import Path
from typing import Final

from platformdirs import user_cache_path

from benchmarks.service import ENVIRONMENT, Program

COMMIT: Final = "4842d42"


def unpack(commit: str, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    tree = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x", "-C", folder], input=tree, check=True)


def released() -> Program:
    """Checked out once, so that its compiled code is kept between runs."""
    folder = user_cache_path("bayesgate-benchmarks", ensure_exists=True) / COMMIT
    if not (folder / "pyproject.toml").exists():
        unpack(COMMIT, folder)
    command = [sys.executable, "-P", "-c", "from app.doors.cli.main import main; main()"]
    return Program(command, ENVIRONMENT | {"PYTHONPATH": str(folder)})
