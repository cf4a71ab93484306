"""With the JIT off the reader is plain Python, for a debugger. It must read as the compiled one does."""

import os
import pickle
import subprocess
import sys

import pytest

from bayesgate.mail import read_message
from tests.mail.damage import SEEDS, damaged_messages

READ = """
import pickle, sys
from bayesgate.mail import read_message, warm_up
warm_up()
pickle.dump([read_message(raw) for raw in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""


@pytest.mark.slow
def test_the_uncompiled_reader_gives_the_same_readings():
    messages = SEEDS + [raw for raw in damaged_messages(300) if len(raw) < 20_000]
    done = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", READ],
        input=pickle.dumps(messages),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    assert pickle.loads(done.stdout) == [read_message(raw) for raw in messages]
