"""Machine code on disk is used exactly while it is current, wherever the package is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayesgate.jit

pytestmark = pytest.mark.slow

SOURCES = {
    "__init__.py": "",
    "base/__init__.py": "",
    "base/numbers.py": "STEP = 1\n",
    "base/sums.py": "from bayesgate.base import (\n    numbers,\n)\n\nTOTAL = numbers.STEP + 10\n",
    "service.py": "PORT = 1\n",
    "kernel.py": "from bayesgate.base.sums import TOTAL\nfrom bayesgate.jit import compiled\n\n"
    "@compiled\ndef add(x):\n    return x + TOTAL\n",
}
RUN = "from bayesgate.kernel import add; print(add(100), 'loaded' if add.stats.cache_hits else 'compiled')"


class Installation:
    def __init__(self, root):
        self.root = root
        for name, source in SOURCES.items():
            self.write(name, source)
        shutil.copy(bayesgate.jit.__file__, root / "bayesgate")
        for name in ("home", "tmp"):
            (root / name).mkdir()

    def write(self, name, source):
        path = self.root / "bayesgate" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)

    def block(self, name):
        """A file in a folder's place stops even root from writing there."""
        shutil.rmtree(self.root / name, ignore_errors=True)
        (self.root / name).touch()

    def run(self, code=RUN, **variables):
        variables |= {"HOME": str(self.root / "home"), "TMPDIR": str(self.root / "tmp")}
        command = [sys.executable, "-B", "-c", code]
        done = subprocess.run(command, cwd=self.root, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        self.warnings = done.stderr
        return done.stdout.strip()

    def kept(self):
        return [path.relative_to(self.root).parts[0] for path in self.root.rglob("*.nbc")]


@pytest.fixture
def installed(tmp_path):
    return Installation(tmp_path)


def test_a_kernel_is_compiled_again_only_when_something_that_it_imports_changes(installed):
    assert installed.run() == "111 compiled"
    installed.write("service.py", "PORT = 2\n")
    assert installed.run() == "111 loaded"
    installed.write("base/numbers.py", "STEP = 2\n")
    assert installed.run() == "112 compiled"


def test_code_for_other_sources_is_deleted_once_it_is_old(installed):
    installed.run()
    (old,) = installed.root.rglob("*.nbc")
    os.utime(old.parent, (0, 0))
    installed.write("base/numbers.py", "STEP = 2\n")
    installed.run()
    assert installed.kept() == ["bayesgate"]
    assert not old.exists()


def test_code_without_bounds_checks_is_not_used_when_they_are_asked_for(installed):
    assert [installed.run(), installed.run(NUMBA_BOUNDSCHECK="1")] == ["111 compiled"] * 2


def test_code_that_came_with_a_read_only_installation_is_used(installed):
    installed.run()
    # No mode stops root from writing, so the refusal is put into the check itself.
    installed.write("__init__.py", "import os\nos.access = lambda path, _: '__pycache__' not in str(path)\n")
    assert installed.run() == "111 loaded"
    assert sorted(installed.kept()) == ["bayesgate", "home"]


def test_a_kernel_that_is_compiled_aside_is_then_only_loaded(installed):
    installed.write("first.py", "from bayesgate.kernel import add\n\ndef call():\n    add(0)\n")
    aside = "from bayesgate import first, jit\n"
    aside += "with jit.compiling_aside(first.add, first.call): pass"
    assert installed.run(f"{aside}\n{RUN}") == "111 loaded"


def test_a_file_cut_short_is_replaced(installed):
    installed.run()
    (path,) = installed.root.rglob("*.nbc")
    path.write_bytes(path.read_bytes()[:100])
    assert [installed.run(), installed.run()] == ["111 compiled", "111 loaded"]


def test_the_chosen_folder_is_used(installed):
    installed.run(NUMBA_CACHE_DIR=str(installed.root / "chosen"))
    assert installed.kept() == ["chosen"]


@pytest.mark.parametrize(("blocked", "used"), [([], "home"), (["home"], "tmp")])
def test_a_read_only_installation_keeps_its_code_elsewhere(installed, blocked, used):
    for name in ["bayesgate/__pycache__", *blocked]:
        installed.block(name)
    assert [installed.run(), installed.run()] == ["111 compiled", "111 loaded"]
    assert installed.kept() == [used]


def test_a_temporary_folder_that_others_can_write_is_not_trusted(installed):
    installed.block("bayesgate/__pycache__")
    installed.block("home")
    installed.run()
    Path(installed.root, "tmp", f"bayesgate-{os.geteuid()}").chmod(0o777)
    assert installed.run() == "111 compiled"
    assert "NUMBA_CACHE_DIR" in installed.warnings
