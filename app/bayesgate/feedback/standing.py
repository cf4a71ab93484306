"""How far one user's word may move the whole site.

A report that the model half believes already is learned in full. One that contradicts it moves the
site only until the model is unsure, so that it takes a second person to change anybody else's mail.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from bayesgate.tokens import Tokens


# In the log odds of spam: from where the model half believes a report, and how far any other report may move
# its message.
_SPAM: Final = (-1.0, 0.0)
# Tastes differ on mailing lists, and each that is learned as spam drags its like along.
_MASS_MAIL: Final = (1.0, -1.0)
# Lost good mail is worse, and is rarely reported, so a ham report gets more credit.
_HAM: Final = (7.0, 6.0)
# For a reporter who stands out, both move by one for each earlier contradiction, up to this many.
_MOST_DOUBT: Final = {True: 4, False: 1}  # for a spam report, and for a ham report
# A contradiction is held against its reporter for this many lessons.
_MEMORY: Final = 300
# A message is known by its lowest keys, and another that holds half of them is of the same run.
_SKETCH_KEYS: Final = 16


class Limit(NamedTuple):
    weight: float  # the most of a full lesson
    log_odds: float  # the message's own score may not be moved past these
    is_contradiction: bool  # else only its reporter is in doubt


class Contradiction(NamedTuple):
    lesson: int
    user: int
    is_spam: bool
    sketch: tuple[int, ...]


@dataclass(frozen=True)
class Dissent:
    lessons: int = 0  # learned so far: the clock by which contradictions age
    users: tuple[int, ...] = ()  # the first two who reported
    recent: tuple[Contradiction, ...] = ()

    @classmethod
    def from_json(cls, lessons: int = 0, users: Any = (), recent: Any = ()) -> Self:
        return cls(lessons, tuple(users), tuple(Contradiction(n, u, s, tuple(k)) for n, u, s, k in recent))

    def to_json(self) -> tuple[Any, ...]:
        return self.lessons, self.users, list(map(tuple, self.recent))

    def after_lesson(self, user: int | None, is_spam: bool, contradicting: Tokens | None) -> Dissent:
        users, recent = self.users, self.recent
        if recent and recent[0].lesson <= self.lessons - _MEMORY:
            recent = recent[1:]
        if user is not None and user not in users:
            users = (*users, user)[:2]
        if user is not None and contradicting is not None:
            sketch = tuple(sorted(_keys_of(contradicting))[:_SKETCH_KEYS])
            recent = (*recent, Contradiction(self.lessons, user, is_spam, sketch))
        return Dissent(self.lessons + 1, users, recent)

    def limit(
        self,
        user: int,
        tokens: Tokens,
        is_spam: bool,
        log_odds: float,
        *,
        is_mass_mail: bool,
        has_neighbours: bool | None,
    ) -> Limit | None:
        """None if the report is to be learned in full. `has_neighbours`: others get mail; None if unknown."""
        is_alone = not has_neighbours and self.users in ((), (user,))
        if is_alone and (has_neighbours is False or not (is_spam and is_mass_mail)):
            return None
        others = Counter(each.user for each in self.recent)
        own = others.pop(user, 0)
        # Somebody who contradicts far more than anyone else must not bear out their own earlier reports.
        if own <= 2 * max(others.values(), default=0):
            own = 0
        plausible, unsure = _HAM if not is_spam else _MASS_MAIL if is_mass_mail else _SPAM
        doubt = min(own, _MOST_DOUBT[is_spam]) * (1 if is_spam else -1)
        if (log_odds > plausible + doubt) == is_spam or self._is_borne_out(user, tokens, is_spam):
            return None
        return Limit(1 / (own + 1) ** 2, unsure - doubt, (log_odds > plausible) != is_spam)

    def _is_borne_out(self, user: int, tokens: Tokens, is_spam: bool) -> bool:
        keys = _keys_of(tokens)
        sketches = (each.sketch for each in self.recent if each.user != user and each.is_spam == is_spam)
        return any(2 * len(keys.intersection(sketch)) >= max(len(sketch), 1) for sketch in sketches)


def _keys_of(tokens: Tokens) -> set[int]:
    return set((tokens.keys >> np.uint64(12)).tolist())  # exact even where JSON numbers are doubles
