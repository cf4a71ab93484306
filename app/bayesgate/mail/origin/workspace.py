"""The fixed memory in which one thread finds the origin of one message after another."""

from typing import Any, Final, TypeAlias

import numpy as np

# One record of the dtype WORKSPACE, passed by reference.
Workspace: TypeAlias = Any

MAX_EVIDENCE: Final = 4096
MAX_VALUE: Final = 80
MAX_VALUES: Final = 192
MAX_ADDRESS: Final = 254
MAX_HEADERS: Final = 128
HEADER_KINDS: Final = 16
# Hash sets. Each size is a power of two, and well above what the set holds.
SEEN_SLOTS: Final = 512
SUFFIX_SLOTS: Final = 32768

HEADER: Final = np.dtype([(name, np.int64) for name in ("kind", "line", "colon", "end")])
WORKSPACE: Final = np.dtype(
    [
        *((name, np.int64) for name in ("header_count", "used", "field", "seen_count", "value_size")),
        ("counts", np.int64, HEADER_KINDS),
        ("firsts", np.int64, HEADER_KINDS),
        ("headers", HEADER, MAX_HEADERS),
        ("seen", np.int64, SEEN_SLOTS),
        ("value", np.uint8, MAX_VALUE),
        ("out", np.uint8, MAX_EVIDENCE + 2 * MAX_ADDRESS),
        ("suffixes", np.int64, SUFFIX_SLOTS),
    ],
    align=True,
)
