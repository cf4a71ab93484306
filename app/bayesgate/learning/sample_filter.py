"""Choose which tokens of a self-learned message to leave out, so that nobody can teach by sending mail.

A sample may not teach a token that speaks for the other class: only people can overturn that. Nor may it
teach one that has become far commoner among the latest samples than it used to be.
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

_WINDOW: Final = 500
_SLOT_BITS: Final = 22
# A token speaks for the class in which it is this many times as common.
_TIMES_AS_COMMON: Final = 6
# Within the window a token is taught this often, plus this many times its usual number.
_FREE_SIGHTINGS: Final = 3
_TIMES_USUAL: Final = 2
# A flood of one class would shift every score. So each lesson of the other makes room for this many
# samples, and only so much room is saved up.
_SAMPLES_A_LESSON: Final = 5
_MOST_ROOM: Final = 30


class SampleFilter:
    """Its choices are recorded in the ledger, so it need not outlast the process."""

    def __init__(self) -> None:
        self._windows: list[deque[NDArray[np.uint64]]] = [deque(), deque()]
        self._sightings = np.zeros((2, 1 << _SLOT_BITS), np.int16)
        self._room = [float(_MOST_ROOM)] * 2
        self._others = [0.0, 0.0]  # the other class's messages, when last looked at

    def has_room(self, model: Model, is_spam: bool) -> bool:
        """If so, the room is taken."""
        side, others = side_of(is_spam), model.messages[side_of(not is_spam)]
        gained, self._others[side] = max(others - self._others[side], 0), others
        room = min(self._room[side] + _SAMPLES_A_LESSON * gained, _MOST_ROOM)
        self._room[side] = room - (room >= 1)
        return room >= 1

    def left_out(self, model: Model, tokens: Tokens, is_spam: bool) -> NDArray[np.bool_]:
        """The rest count as taught."""
        side = side_of(is_spam)
        window, sightings = self._windows[side], self._sightings[side]
        slots = tokens.keys >> np.uint64(64 - _SLOT_BITS)
        lately, learned, share = sightings[slots], model.messages[side], model.sightings(tokens, is_spam)
        usual = np.maximum(share * learned - lately, 0) * len(window) / max(learned - len(window), 1)
        is_overused = lately >= _FREE_SIGHTINGS + _TIMES_USUAL * usual
        is_contrary = model.sightings(tokens, not is_spam) > _TIMES_AS_COMMON * (share + 1 / (learned + 1))
        unwanted: NDArray[np.bool_] = is_overused | is_contrary
        window.append(slots[~unwanted])
        sightings[window[-1]] += 1
        if len(window) > _WINDOW:
            sightings[window.popleft()] -= 1
        return unwanted
