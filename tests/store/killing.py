"""Run a command that is killed with SIGKILL as it is about to do something."""

import signal
import subprocess
import sys

from tests.harness import START_SECONDS, environment

_PROGRAM = """
import os, pkgutil, sys
owner, _, name = sys.argv.pop(1).rpartition(".")
setattr(pkgutil.resolve_name(owner), name, lambda *_, **__: os.kill(os.getpid(), 9))
from bayesgate.cli.main import main
main()
"""


def killed_at(function, *arguments, **settings):
    command = [sys.executable, "-c", _PROGRAM, function, *map(str, arguments)]
    done = subprocess.run(command, env=environment(**settings), capture_output=True, timeout=START_SECONDS)
    assert done.returncode == -signal.SIGKILL, done.stderr
