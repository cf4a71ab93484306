"""Choose which sure deliveries are learned, and which of their tokens, so that no outsider can teach.

Samples of each class must be matched by lessons of the other, and good mail from strangers by good mail
from senders whom the site knows. A sample never teaches a token that speaks clearly for the other class,
nor one that has become far commoner among the latest samples than it used to be.
"""

from __future__ import annotations

import time
from collections import deque
from typing import TYPE_CHECKING, Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.labels import HAM, side_of
from bayesgate.mail import Reading

if TYPE_CHECKING:
    from bayesgate.model import Model
    from bayesgate.tokens import Tokens

Mask = NDArray[np.bool_]

# The room that a lesson of the other class makes, and that a known sender's sample makes for strangers'.
_SAMPLES_A_LESSON: Final = 3
_STRANGERS_A_SAMPLE: Final = 0.5
# A site that knows no sender yet must come to know some.
_SECONDS_A_STRANGER: Final = 1_800
# Only so much of either is saved up.
_MOST_ROOM: Final = 30
_MOST_ROOM_FOR_STRANGERS: Final = 15
_LIST_HEADERS: Final = (b"list-id:", b"sender:")

# A token speaks clearly for the class in which it is this many times as common.
_TIMES_AS_COMMON: Final = 6
# Within a window of samples a token is taught this often, plus this many times its usual number.
_WINDOW: Final = 500
_FREE_SIGHTINGS: Final = 3
_TIMES_USUAL: Final = 2
_SLOT_BITS: Final = 22


class SampleFilter:
    """Its choices are recorded in the ledger, so it need not outlast the process."""

    def __init__(self) -> None:
        self._windows: list[deque[NDArray[np.uint64]]] = [deque(), deque()]
        self._sightings = np.zeros((2, 1 << _SLOT_BITS), np.int16)
        self._room = [float(_MOST_ROOM)] * 2
        self._room_for_strangers = float(_MOST_ROOM_FOR_STRANGERS)
        self._refilled_at = time.monotonic()
        self._others = [0.0, 0.0]  # the other class's messages, when last looked at

    def admits(self, model: Model, reading: Reading, is_spam: bool) -> bool:
        """If so, the sample takes its room."""
        side, others = side_of(is_spam), model.messages[side_of(not is_spam)]
        gained, self._others[side] = max(others - self._others[side], 0), others
        self._room[side] = min(self._room[side] + _SAMPLES_A_LESSON * gained, _MOST_ROOM)
        if self._room[side] < 1:
            return False
        if not is_spam:
            if time.monotonic() - self._refilled_at > _SECONDS_A_STRANGER:
                self._refilled_at = time.monotonic()
                self._room_for_strangers += 1
            left = self._room_for_strangers + (_STRANGERS_A_SAMPLE if self._is_known(model, reading) else -1)
            if left < 0:
                return False
            self._room_for_strangers = min(left, _MOST_ROOM_FOR_STRANGERS)
        self._room[side] -= 1
        return True

    def left_out(self, model: Model, tokens: Tokens, is_spam: bool) -> Mask:
        """The rest count as taught."""
        side = side_of(is_spam)
        window, sightings = self._windows[side], self._sightings[side]
        share = model.sightings(tokens, is_spam) + 1 / (model.messages[side] + 1)
        is_contrary = model.sightings(tokens, not is_spam) > _TIMES_AS_COMMON * share
        unwanted: Mask = is_contrary | self._use_of(model, tokens, is_spam)[1]
        window.append(_slots_of(tokens)[~unwanted])
        sightings[window[-1]] += 1
        if len(window) > _WINDOW:
            sightings[window.popleft()] -= 1
        return unwanted

    def _is_known(self, model: Model, reading: Reading) -> bool:
        """Whether its domain or list has sent good mail before, and is not sending far more than usual."""
        if not reading.address:  # then it is like the site's other mail only if that is bare text too
            return 2 * model.totals.origin_messages[HAM] < model.totals.messages[HAM]
        sources = [Reading(sender=reading.address.rpartition(b"@")[2])]
        sources += [Reading(headers=h) for h in reading.headers.split(b"\n") if h.startswith(_LIST_HEADERS)]
        for tokens in map(model.tokenizer.tokenize, sources):
            is_old, is_overused = self._use_of(model, tokens, False)
            if len(tokens) and (is_old & ~is_overused).all():
                return True
        return False

    def _use_of(self, model: Model, tokens: Tokens, is_spam: bool) -> tuple[Mask, Mask]:
        """Which tokens were learned before the window, and of which the window has enough."""
        side = side_of(is_spam)
        lately, learned = self._sightings[side][_slots_of(tokens)], model.messages[side]
        earlier = np.maximum(model.sightings(tokens, is_spam) * learned - lately, 0)
        samples = len(self._windows[side])
        usual = earlier * samples / max(learned - samples, 1)
        return earlier > 0.5, lately >= _FREE_SIGHTINGS + _TIMES_USUAL * usual


def _slots_of(tokens: Tokens) -> NDArray[np.uint64]:
    return tokens.keys >> np.uint64(64 - _SLOT_BITS)
