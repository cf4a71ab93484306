"""Read the origin of one message. Any bytes will do, on any thread."""

import threading
from functools import lru_cache
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.mail.origin.domains import suffix_rules
from bayesgate.mail.origin.kernel import fill_suffix_table, find_origin
from bayesgate.mail.origin.workspace import WORKSPACE
from bayesgate.mail.primitives.records import for_kernels

_thread: Final = threading.local()


def _new_memory() -> tuple[NDArray[np.void], memoryview]:
    memory = np.zeros(1, WORKSPACE)
    space = for_kernels(memory)
    fill_suffix_table(suffix_rules(), space)
    return space, memory["out"][0].data


@lru_cache(maxsize=8)
def _own_ids(authserv_id: str) -> bytes:
    return ",".join(authserv_id.replace(",", " ").split()).encode()


def read_origin(raw: bytes, links: bytes, authserv_id: str = "") -> list[bytes]:
    """A reading's `origin`, `address`, `authentication` and `route`, given its `links`."""
    try:
        space, out = _thread.memory
    except AttributeError:
        space, out = _thread.memory = _new_memory()
    fields: list[bytes] = out[: find_origin(raw, links, _own_ids(authserv_id), space)].tobytes().split(b"\0")
    if not fields[1].isascii():
        fields[1] = fields[1].decode(errors="replace").lower().encode()
    return fields
