"""Enter picked deliveries in the ledger as samples: their token keys, with no text and no label."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from bayesgate.errors import BayesgateError
from bayesgate.ledger.change import Change
from bayesgate.ledger.entries import Kept
from bayesgate.ledger.lineage import Lineage
from bayesgate.names import SELF
from bayesgate.scoring.policy import Policy
from bayesgate.settings import Settings
from bayesgate.store.queries import ledger, versions
from bayesgate.store.queries.ledger import Kind
from bayesgate.store.queries.reports import Status
from bayesgate.telemetry.delivery_log import Picked

if TYPE_CHECKING:
    from bayesgate.tokens import Tokenizer

_MOST_TOKENIZERS: Final = 3
# A message counts against the day's cap once more for each this many bytes of text, which bounds the disk.
_USUAL_TEXT_BYTES: Final = 16_384


class Sampler:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stored: tuple[object, list[Tokenizer]] = None, []  # and by which versions

    def enter(self, change: Change, policy: Policy, picked: Sequence[Picked]) -> None:
        """A worker picks by what it last knew of the day, so some of these are still passed over."""
        from bayesgate.tokens.unspelled import pack_keys  # here, since few commands need compiled code

        settings, day = self._settings, change.site.sampling
        is_on = policy.learning and policy.self_learning
        known = ledger.sampled_among(change.db, {each.identity for each in picked})
        for at, delivery, identity, reading, may_teach in picked:
            if identity in known or not day.at(at).picks(identity, settings.self_learning_daily_cap):
                continue
            known.add(identity)
            day = day.at(at)
            change.record_message(
                Kind.SAMPLE if is_on and may_teach else Kind.TEST_SAMPLE,
                Kept(b"", pack_keys(reading, self._tokenizers(change))),
                actor=SELF,
                identity=identity,
                status=Status.LEARNED,
                delivery=delivery,
                detail={"stands_for": day.stride, "enforce_after": settings.enforce_after},
            )
            size = len(reading.text) + len(reading.hidden)
            day = day._replace(taken=day.taken + 1 + size // _USUAL_TEXT_BYTES)
        if day != change.site.sampling:
            change.site = change.site.changed(sampling=day)

    def _tokenizers(self, change: Change) -> list[Tokenizer]:
        """The live model's, then those of the newest stored tables, which may go live or come back."""
        from bayesgate.tokens import Tokenizer

        live = change.live().model.tokenizer
        basis = live, change.head.history, change.head.last_version
        if self._stored[0] != basis:
            found = {live.settings: live}
            for version in reversed(versions.listed(change.db)):
                if len(found) < _MOST_TOKENIZERS and not Lineage.of(version).spans:
                    with suppress(BayesgateError):  # such a table cannot go live either
                        settings = change.store.tables.token_settings(change.db, version)
                        found.setdefault(settings, Tokenizer(settings))
            self._stored = basis, list(found.values())
        return self._stored[1]
