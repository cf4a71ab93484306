"""The operator's dials, and the record of who turned them."""

from contextlib import suppress

from bayesgate import operations as op
from bayesgate.clock import spelled
from bayesgate.errors import BadTableError, InvalidInputError
from bayesgate.ledger.change import LedgerPosition
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.previews import Preview, thresholds_of
from bayesgate.operations import Answer, performs
from bayesgate.scoring.classifier import Classifier
from bayesgate.settings import Policy
from bayesgate.store.queries import ledger
from bayesgate.store.queries.ledger import Kind
from bayesgate.store.store import Store


def stored_position(store: Store) -> LedgerPosition:
    """Loads no model, and waits for no change."""
    with store.database.connect() as db:
        return LedgerPosition.of(ledger.read_head(db))


@performs(op.ShowPrior)
def show_prior(keeper: Keeper, _: op.ShowPrior) -> Answer:
    with keeper.turn():
        return prior_of(keeper.classifier(*keeper.current()))


@performs(op.SetPrior, op.ResetPrior)
def change_prior(keeper: Keeper, asked: op.Previewable) -> Answer:
    prior = asked.given().get("spam_prior")
    if prior is not None and not 0 < prior < 1:
        raise InvalidInputError("spam_prior must be above 0 and below 1")
    with keeper.turn():
        with keeper.changing(asked.actor) as change:
            site = change.site.changed(prior=prior)
            if asked.dry_run:
                preview = Preview(keeper, change, site=site)
                return prior_of(preview.after.classifier) | preview.answer()
            change.record(Kind.PRIOR, detail={"from": change.site.prior, "to": prior})
            change.site = site
        return prior_of(keeper.classifier(*keeper.current()))


def prior_of(classifier: Classifier) -> Answer:
    return {
        "spam_prior": classifier.prior,
        "trained_prior": classifier.scorer.trained_prior,
        "overridden": classifier.scoring.prior is not None,
        "revision": classifier.scoring.revision,
    }


@performs(op.ShowPolicy)
def show_policy(keeper: Keeper, _: op.ShowPolicy) -> Answer:
    return keeper.policy(stored_position(keeper.store).site).model_dump()


@performs(op.PatchPolicy)
def patch_policy(keeper: Keeper, asked: op.PatchPolicy) -> Answer:
    patch = asked.given()
    dry_run = patch.pop("dry_run", False)
    for name, value in patch.items():
        Policy.check(name, value)
    with keeper.changing(asked.actor) as change:
        site = change.site.changed(policy=change.site.policy | patch)
        old, new = keeper.policy(change.site), keeper.policy(site)
        is_inverted = isinstance(new.block_threshold, float) and new.block_threshold < (new.threshold or 0)
        if is_inverted and patch.keys() & {"threshold", "block_threshold"}:
            raise InvalidInputError(
                f"block_threshold {new.block_threshold} is below threshold {new.threshold}: "
                "only flagged mail can be blocked"
            )
        if patch and not dry_run:
            change.site = site
            change.record(Kind.POLICY, detail={"from": old.model_dump(include=set(patch)), "to": patch})
        answer = new.model_dump() | {"revision": change.head.revision}
        if dry_run:
            with suppress(BadTableError):  # the brake must work with a damaged table
                answer |= Preview(keeper, change, site=site).answer()
    return answer


@performs(op.Decay)
def decay(keeper: Keeper, asked: op.Decay) -> Answer:
    Policy.check("decay", factor := asked.factor, "factor")
    with keeper.changing(asked.actor) as change:
        change.record(Kind.DECAY, decay=factor, detail={"factor": factor})
        preview = Preview(keeper, change, change.rehearsed()).answer() if asked.dry_run else {}
    position = {"model_version": change.site.version, "revision": change.head.revision}
    return {"factor": factor} | position | preview


@performs(op.ShowStatus)
def status(keeper: Keeper, _: op.ShowStatus) -> Answer:
    tokenless = keeper.statistics.tokenless()
    with keeper.turn():
        live, classifier = keeper.current()[0], keeper.live_classifier
        scoring = classifier.scoring
        return {
            "model_version": scoring.version,
            "revision": scoring.revision,
            "enforcing": scoring.shortfall is None,
            "notice": scoring.shortfall,
            "filtering": scoring.idle_because is None,
            "idle_because": scoring.idle_because,
            "warnings": [] if scoring.prior is None else [_prior_warning(classifier)],
            "scheme": live.model.settings.scheme,
            "tokens": live.model.size,
            "own_mail": live.own_mail(),
            "spam_prior": classifier.prior,
            "trained_prior": classifier.scorer.trained_prior,
            "prior_overridden": scoring.prior is not None,
            **thresholds_of(scoring),
            "policy": scoring.policy.model_dump(),
            "tokenless_deliveries": tokenless,
            "spamming_logins": keeper.correspondents.spamming_logins(),
        }


def _prior_warning(classifier: Classifier) -> str:
    trained = classifier.scorer.trained_prior
    return (
        f"the prior is set to {classifier.prior:g}, where training gave {trained:.2g}: "
        f"that moves every score by {classifier.prior_shift:+.1f} log odds"
    )


@performs(op.ShowStats)
def stats(keeper: Keeper, asked: op.ShowStats) -> Answer:
    head, site = stored_position(keeper.store)
    summary = keeper.statistics.summary(asked.hours)
    return {"model_version": site.version, "revision": head.revision, **summary}


@performs(op.ListHistory)
def history(keeper: Keeper, asked: op.ListHistory) -> Answer:
    before, limit = asked.before, asked.limit
    with keeper.store.database.connect() as db:
        page = ledger.history(db, before=before, limit=limit + 1)
    changes = [
        {"revision": each.revision, "at": spelled(each.at), "actor": each.actor, "kind": each.kind}
        | {"detail": {name: value for name, value in (each.detail or {}).items() if name != "changes"}}
        for each in page[:limit]
    ]
    return {"history": changes, "next_before": changes[-1]["revision"] if len(page) > limit else None}
