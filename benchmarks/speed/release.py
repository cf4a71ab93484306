"""Earlier releases, to measure against."""

import subprocess
import sys
from pathlib import Path
from typing import Final

from platformdirs import user_cache_path

from benchmarks.service import ENVIRONMENT, Program

COMMIT: Final = "4842d42"
LAST_COMMIT: Final = "43a382f"


def unpack(commit: str, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    tree = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x", "-C", folder], input=tree, check=True)


def _checked_out(commit: str) -> Path:
    """Once, so that its compiled code is kept between runs."""
    folder = user_cache_path("bayesgate-benchmarks", ensure_exists=True) / commit
    if not (folder / "pyproject.toml").exists():
        unpack(commit, folder)
    return folder


def last_release() -> Program:
    """It installs its own libraries, since it needs one that this release does not."""
    folder = _checked_out(LAST_COMMIT)
    subprocess.run(["make", "--silent", ".venv/installed"], cwd=folder, env=ENVIRONMENT, check=True)
    return Program([str(folder / ".venv/bin/bayesgate")], ENVIRONMENT)


def released() -> Program:
    """The first release, with this environment's libraries."""
    command = [sys.executable, "-P", "-c", "from app.doors.cli.main import main; main()"]
    return Program(command, ENVIRONMENT | {"PYTHONPATH": str(_checked_out(COMMIT))})
