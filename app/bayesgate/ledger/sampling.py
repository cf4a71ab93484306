"""Enter the picked deliveries in the ledger as samples: their token keys, with no text and no label."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from bayesgate import tokens
from bayesgate.clock import now
from bayesgate.errors import BayesgateError
from bayesgate.feedback.standing import voter_of
from bayesgate.ledger.change import Change, Site
from bayesgate.ledger.entries import Kept, Lineage, Step, Terms
from bayesgate.names import SELF, folded_name, names_of
from bayesgate.settings import Policy, Settings
from bayesgate.store.queries import ledger, versions
from bayesgate.store.queries.ledger import Kind, Status
from bayesgate.telemetry.delivery_log import Picked

_ENOUGH_TO_TELL: Final = 100

_MOST_TOKENIZERS: Final = 3
# A message counts against the day's cap once more for each this many bytes of text, which bounds the disk.
_USUAL_TEXT_BYTES: Final = 16_384


def has_neighbours(site: Site, reporter: str) -> bool | None:
    """Whether others than the reporter get mail here. None if too little was delivered to tell."""
    if set(site.logins) - {_login_key(reporter)} or ("@" in reporter and len(site.domains) > 1):
        return True
    return False if site.addressed >= _ENOUGH_TO_TELL else None


def _login_key(name: str) -> int:
    return voter_of(names_of(folded_name(name))[-1])


def _domain_keys(names: Sequence[str]) -> list[int]:
    return [voter_of(folded_name(name).partition("@")[2]) for name in names if "@" in name]


class Sampler:
    """In the keeper."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stored: tuple[object, list[tokens.Tokenizer]] = None, []  # and by which versions

    def enter(self, change: Change, policy: Policy, picked: Sequence[Picked]) -> None:
        """A worker picks by what it last knew of the day, so some of these are still passed over.

        With self-learning off all are, once they have been counted and have told who gets mail here.
        """
        settings, day = self._settings, change.site.sampling
        known = ledger.sampled_among(change.db, {each.identity for each in picked})
        logins, domains = dict.fromkeys(change.site.logins), dict.fromkeys(change.site.domains)
        addressed = change.site.addressed
        # Each worker hands over its own, so they come in no order.
        for at, delivery, message, reading, may_teach, recipients in sorted(picked, key=lambda each: each.at):
            if len(logins) < 2:
                logins |= dict.fromkeys(map(_login_key, recipients))
                domains |= dict.fromkeys(_domain_keys(recipients))
            addressed = min(addressed + bool(recipients), _ENOUGH_TO_TELL)
            if message in known or not day.at(at).picks(message, settings.self_learning_daily_cap):
                continue
            known.add(message)
            day = day.at(at)
            if policy.self_learning:
                tokenizers, id = self._tokenizers(change), change.next_revision
                kind = Kind.SAMPLE if policy.learning and may_teach else Kind.TEST_SAMPLE
                terms = Terms(stands_for=day.stride, enforce_after=settings.enforce_after)
                kept = Kept(b"", b"".join(each.pack_keys(reading) for each in tokenizers))
                step = Step(id, now(), kind, SELF, id, message, None, None, delivery, terms, kept)
                step = step._replace(tokens=kept.tokens(tokenizers[0]))
                change.record_message(step, {}, status=Status.LEARNED)
            size = len(reading.text) + len(reading.hidden)
            day = day._replace(taken=day.taken + 1 + size // _USUAL_TEXT_BYTES)
        site = change.site.changed(
            sampling=day, logins=tuple(logins)[:2], domains=tuple(domains)[:2], addressed=addressed
        )
        change.site, change.unlogged = site, site != change.site

    def _tokenizers(self, change: Change) -> list[tokens.Tokenizer]:
        """The live model's, the rollback target's, then those of the newest tables, which may go live."""
        live = change.live().model.tokenizer
        basis = live, change.head.history, change.head.last_version, change.site.switched_in
        if self._stored[0] != basis:
            found = {live.settings: live}
            roots = [each for each in reversed(versions.listed(change.db)) if not Lineage.of(each).spans]
            targets = [versions.find(change.db, place.version) for place in change.site.stack[-1:]]
            for version in (*targets, *roots):
                if len(found) < _MOST_TOKENIZERS:
                    with suppress(BayesgateError):  # such a table cannot go live either
                        settings = change.store.tables.token_settings(change.db, version)
                        found.setdefault(settings, tokens.Tokenizer(settings))
            self._stored = basis, list(found.values())
        return self._stored[1]
