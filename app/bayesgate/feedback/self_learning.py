"""Which deliveries are sampled, and what a model may learn from a sample.

People report mostly missed spam, so without a supply of good mail a model drifts toward flagging all.
Picking knows nothing of the model, so every model has the same samples to judge.

Anybody can send mail, so two bounds keep an outsider from teaching. Samples only make up for what people
taught of the other class, and they never teach a token that speaks clearly for that class.
"""

from __future__ import annotations

from base64 import b64encode
from typing import TYPE_CHECKING, Final, NamedTuple

import numpy as np

from bayesgate.clock import DAY
from bayesgate.feedback.lessons import Taught, fingerprint_of
from bayesgate.labels import side_of
from bayesgate.tuning import SELF_LEARNING

if TYPE_CHECKING:
    from bayesgate.model import Model
    from bayesgate.tokens import Tokens

# A day's first two lots of this size are picked whole. Each further lot is spread over twice the mail.
_LOT: Final = 500


class SamplingDay(NamedTuple):
    """It begins with the first sample after the last one ended, so that no hour of the clock is special."""

    began: float = 0.0
    taken: int = 0

    def at(self, moment: float) -> SamplingDay:
        return self if abs(moment - self.began) < DAY else SamplingDay(moment)

    @property
    def stride(self) -> int:
        """One delivery in this many is picked."""
        return 1 << max(self.taken // _LOT - 1, 0)

    def picks(self, identity: bytes, cap: int) -> bool:
        return self.taken < cap and int.from_bytes(identity[-8:]) % self.stride == 0


def teach_itself(model: Model, tokens: Tokens, room: list[int], sample: int) -> Taught | None:
    """Learn a sample if the model is sure of it, and take that off `room`. It never adds a token."""
    log_odds = model.log_odds(tokens)
    side = side_of(is_spam := log_odds > 0)
    if SELF_LEARNING.surely_ham <= log_odds <= SELF_LEARNING.surely_spam or not room[side]:
        return None
    room[side] -= 1
    chosen = model.unopposed(tokens, is_spam, SELF_LEARNING.times_as_common)
    lesson, bits = model.learn(tokens, is_spam, only=chosen), b64encode(np.packbits(chosen).data).decode()
    return Taught(sample, lesson, (), is_spam, True, False, fingerprint_of(tokens), bits)
