"""Hand a workspace to a kernel, compiled or not."""

from typing import Any

import numba
import numpy as np


def for_kernels(spaces: Any) -> Any:
    """With the JIT off, the same memory as a ctypes structure, whose members are attributes as in Numba."""
    if numba.config.DISABLE_JIT:
        return [np.ctypeslib.as_ctypes_type(spaces.dtype).from_buffer(spaces)]
    return spaces
