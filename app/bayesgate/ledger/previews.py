"""What a change would do to the site's mail, found from the very state that it would put in place."""

from contextlib import suppress
from typing import Any, Final, Literal, NamedTuple

from bayesgate.clock import spelled
from bayesgate.errors import UnavailableError
from bayesgate.labels import Effect
from bayesgate.ledger.change import Change, Site
from bayesgate.ledger.entries import Kept, Step, steps_of
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.state import State
from bayesgate.odds import logit
from bayesgate.operations import Answer
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.state import ScoringState
from bayesgate.scoring.verdict import Verdict
from bayesgate.senders.rules import RuleBook
from bayesgate.store.queries import ledger
from bayesgate.telemetry.records import BEYOND_RULES, Record

# Enough to see one good message in a hundred newly flagged, in under a second.
MOST_SAMPLES: Final = 2_000

_MOST_LISTED: Final = 100
# With fewer flagged before, none after may be chance.
_LEAST_TO_MISS: Final = 5


class Setup(NamedTuple):
    """The site before a change, or after it."""

    state: State
    classifier: Classifier

    def verdict(self, kept: Kept) -> Verdict | None:
        """None of a sample that has no keys for this model's tokenizer."""
        tokens = kept.tokens(self.classifier.tokenizer)
        return None if tokens is None else self.classifier.verdict(tokens)


class Preview:
    """`state` and `site` are what the change would leave, where it touches them."""

    def __init__(
        self, keeper: Keeper, change: Change, state: State | None = None, site: Site | None = None
    ) -> None:
        live, position = change.live(), change.before
        state, later = state or live, position._replace(site=site or position.site)
        self.before = Setup(live, keeper.classifier(live, position))
        self.after = Setup(state, keeper.classifier(state, later))
        samples = steps_of(ledger.newest_samples(change.db, MOST_SAMPLES))
        self.is_all_samples = len(samples) < MOST_SAMPLES
        self._logged: dict[int, Record] = {}
        with suppress(UnavailableError):  # a broken log stops no rollback
            self._logged = keeper.deliveries.with_ids([each.delivery for each in samples if each.delivery])
        ruled = {id: _ruling_on(record, keeper.rules) for id, record in self._logged.items()}
        self.samples = [each for each in samples if not ruled.get(each.delivery or 0)]
        self.recent_mail = self._recent_mail([(each, ruled.get(each.delivery or 0)) for each in samples])

    def answer(self) -> Answer:
        before, after = self.before.classifier.scoring, self.after.classifier.scoring
        recent, known_good = self.recent_mail, self._known_good()
        could_stop = not before.idle_because or (after.shortfall and not before.shortfall)
        stop = after.idle_because if could_stop else None
        warnings = [f"filtering would stop: {stop}"] if stop else []
        if not (stop or recent["flagged_after"]) and recent["flagged_before"] >= _LEAST_TO_MISS:
            warnings.append(f"none of the {recent['flagged_before']:,} recent messages now flagged would be")
        for verb in ("flagged", "blocked") if known_good else ():
            if (then := known_good[f"{verb}_after"]) > (now := known_good[f"{verb}_before"]):
                known = f"{known_good['messages']:,} messages that are known to be good"
                warnings.append(f"of {known}, {then:,} would be {verb}, up from {now:,}")
        if refused := recent["newly_blocked"]:
            warnings.append(f"{refused:,} of {recent['messages']:,} recent messages would newly be blocked")
        return {
            "stops_filtering": bool(stop),
            "warnings": warnings,
            "in_use": thresholds_of(after),
            "known_good": known_good or None,
            "recent_mail": recent,
        }

    def _recent_mail(self, samples: list[tuple[Step, Effect | None]]) -> dict[str, Any]:
        as_if = not any(side.classifier.scoring.acts_on_mail for side in (self.before, self.after))
        shown: Literal["would_be", "action"] = "would_be" if as_if else "action"
        moves = [
            (sample, _action(old, shown, ruling), _action(new, shown, ruling))
            for sample, ruling in samples
            if (old := self.before.verdict(sample.kept)) and (new := self.after.verdict(sample.kept))
            if not ruling or (ruling == "block" and "block" in (old[shown], new[shown]))
        ]
        changed = [(sample, old, new) for sample, old, new in moves if old != new]
        return {
            "messages": len(moves),
            "since": spelled(self.samples[-1].at) if self.samples else None,
            "as_if_acted_on": as_if,
            "flagged_before": sum(old != "accept" for _, old, _ in moves),
            "flagged_after": sum(new != "accept" for _, _, new in moves),
            "blocked_before": sum(old == "block" for _, old, _ in moves),
            "blocked_after": sum(new == "block" for _, _, new in moves),
            "newly_flagged": sum(old == "accept" for _, old, _ in changed),
            "newly_let_through": sum(new == "accept" for _, _, new in changed),
            "newly_blocked": sum(new == "block" for _, _, new in changed),
            "changed": [self._described(*each) for each in changed[:_MOST_LISTED]],
        }

    def _described(self, sample: Step, before: str, after: str) -> dict[str, Any]:
        record = self._logged.get(sample.delivery or 0)
        shown = {name: record and getattr(record, name) for name in ("recipients", "sender", "subject")}
        delivery = {"delivery": sample.delivery, "at": spelled(sample.at), **shown}
        return {"before": before, "after": after, **delivery}

    def _known_good(self) -> dict[str, int]:
        """The scores that the threshold rests on. They compare only two settings of one model."""
        scores = self.before.state.good_scores.scores
        if self.after.state is not self.before.state or not scores:
            return {}
        counts = {"messages": len(scores)}
        for when, (_, classifier) in (("before", self.before), ("after", self.after)):
            scoring = classifier.scoring
            for verb, bar in ("flagged", scoring.threshold.probability), ("blocked", scoring.block_threshold):
                least = logit(1 if bar is None else bar) - classifier.prior_shift
                counts[f"{verb}_{when}"] = sum(score >= least for score in scores)
        return counts


def _ruling_on(record: Record, book: RuleBook) -> Effect | None:
    """Under the present rules. The mildest of its recipients' verdicts is a delivery's own."""
    effects = [match.effect for match in record.deciding_rules(book.index.entries, book.by_id).values()]
    is_ruled = len(effects) >= max(len(record.recipients), 1)
    return "allow" if record.reason in BEYOND_RULES or "allow" in effects else "block" if is_ruled else None


def _action(by_score: Verdict, shown: Literal["would_be", "action"], ruling: Effect | None) -> str:
    """A block rule flags mail wherever mail is acted on, and its score may still have it refused."""
    is_idle = shown == "action" and "would_be" in by_score
    return "flag" if ruling == "block" and by_score[shown] == "accept" and not is_idle else by_score[shown]


def thresholds_of(scoring: ScoringState) -> Answer:
    """Those in use, where the policy may only say how they are found."""
    return {
        "threshold": scoring.threshold.probability,
        "threshold_rests_on": scoring.threshold.rests_on,
        "block_threshold": scoring.block_threshold,
    }
