"""Start and stop the programs under test, and see what they use. Linux only."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from bayesgate.errors import UnavailableError

Command = Sequence[str | Path]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command: Command, is_ready: Callable[[str], bool], **options: Any) -> Iterator[int]:
    """Gives the process id. `is_ready` is shown the output so far."""
    with NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            while not is_ready(output := Path(log.name).read_text()):
                if process.poll() is not None:
                    raise UnavailableError(f"{command[0]} did not start: {output[-500:]}")
                time.sleep(0.01)
            yield process.pid
        finally:
            process.terminate()


def family(pid: int) -> list[int]:
    """A process, then its children."""
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
    return [pid, *map(int, children)]


def cpu_seconds(pids: list[int]) -> float:
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int, field: str = "VmRSS") -> int:
    """Resident memory, shared pages included. `VmHWM` is its peak."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) // 1024


def seconds_of(work: Callable[..., object], *arguments: Any, **options: Any) -> float:
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began
