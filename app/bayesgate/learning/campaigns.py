"""Keep a run of like messages out of self-learning, so that nobody can teach the site by sending it mail.

To move a word, a sender must repeat it far more often than the site's mail used to. So a sample is passed
over if several of its tokens have become that common among the latest samples.
"""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.labels import side_of

if TYPE_CHECKING:
    from bayesgate.model import Model
    from bayesgate.tokens import Tokens

_WINDOW: Final = 300
_SLOT_BITS: Final = 22
# A token is overused from some sightings in the window, plus this many times its usual number.
_TIMES_USUAL: Final = 3
# Those sightings, and how many overused tokens a sample may hold. New names and subjects turn up in good
# mail all the time; words that speak for the other class do not.
_ANY_TOKENS: Final = (6, 15)
_CONTRARY_TOKENS: Final = (2, 3)


class Campaigns:
    """It only chooses what enters the ledger, so it need not outlast the process."""

    def __init__(self) -> None:
        self._windows: list[deque[NDArray[np.uint64]]] = [deque(), deque()]
        self._sightings = np.zeros((2, 1 << _SLOT_BITS), np.int16)

    def admits(self, model: Model, tokens: Tokens, is_spam: bool) -> bool:
        side = side_of(is_spam)
        window, sightings = self._windows[side], self._sightings[side]
        slots = tokens.keys >> np.uint64(64 - _SLOT_BITS)
        lately, learned = sightings[slots], model.messages[side]
        before = np.maximum(model.sightings(tokens, is_spam) * learned - lately, 0) / max(learned - len(window), 1)
        excess = lately - _TIMES_USUAL * before * len(window)
        is_contrary = model.sightings(tokens, not is_spam) > _TIMES_USUAL * before
        for among, (free, most) in ((excess, _ANY_TOKENS), (excess[is_contrary], _CONTRARY_TOKENS)):
            if np.count_nonzero(among >= free) > most:
                return False
        window.append(slots)
        sightings[slots] += 1
        if len(window) > _WINDOW:
            sightings[window.popleft()] -= 1
        return True
