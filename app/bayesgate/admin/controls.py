"""The operator's dials, and the record of who turned them."""

from contextlib import suppress
from typing import Any

from bayesgate.clock import spelled
from bayesgate.errors import BadTableError
from bayesgate.ledger.keeper import Keeper
from bayesgate.scoring import policy
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.state import ScoringState
from bayesgate.store.queries import ledger
from bayesgate.store.queries.ledger import Kind


def set_prior(keeper: Keeper, actor: str, prior: float | None) -> dict[str, Any]:
    """None returns to the trained share."""
    policy.check("prior", prior, "spam_prior")
    with keeper.turn():
        with keeper.changing(actor) as change:
            change.record(Kind.PRIOR, detail={"from": change.site.prior, "to": prior})
            change.site = change.site.changed(prior=prior)
        return prior_of(keeper.classifier(*keeper.current()))


def prior_of(classifier: Classifier) -> dict[str, Any]:
    return {
        "spam_prior": classifier.prior,
        "trained_prior": classifier.scorer.trained_prior,
        "overridden": classifier.scoring.prior is not None,
        "revision": classifier.scoring.revision,
    }


def patch_policy(
    keeper: Keeper, actor: str, patch: dict[str, Any], *, dry_run: bool = False
) -> dict[str, Any]:
    """Gives the policy as it then is; a dry run also gives the thresholds that it would lead to."""
    with keeper.changing(actor) as change:
        old = keeper.policy(change.site)
        policy.check_change(old, patch)
        site = change.site.changed(policy=change.site.policy | patch)
        if patch and not dry_run:
            change.site = site
            change.record(Kind.POLICY, detail={"from": old.model_dump(include=set(patch)), "to": patch})
        answer = keeper.policy(site).model_dump() | {"revision": change.head.revision}
        if dry_run:
            with suppress(BadTableError):  # the brake must work with a damaged table
                answer["in_use"] = thresholds_of(
                    keeper.scoring(change.live(), change.before._replace(site=site))
                )
    return answer


def decay(keeper: Keeper, actor: str, factor: float) -> dict[str, Any]:
    policy.check("decay", factor, "factor")
    with keeper.changing(actor) as change:
        revision = change.record(Kind.DECAY, decay=factor, detail={"factor": factor})
    return {"factor": factor, "model_version": change.site.version, "revision": revision}


def status(keeper: Keeper) -> dict[str, Any]:
    with keeper.turn():
        live, position = keeper.current()
        classifier = keeper.classifier(live, position)
        scoring = classifier.scoring
        return {
            "model_version": scoring.version,
            "revision": scoring.revision,
            "enforcing": scoring.shortfall is None,
            "notice": scoring.shortfall,
            "scheme": live.model.settings.scheme,
            "tokens": live.model.size,
            "own_mail": live.own_mail(),
            "spam_prior": classifier.prior,
            "prior_overridden": scoring.prior is not None,
            **thresholds_of(scoring),
            "policy": scoring.policy.model_dump(),
        }


def thresholds_of(scoring: ScoringState) -> dict[str, Any]:
    """Those in use, where the policy may only say how they are found."""
    return {
        "threshold": scoring.threshold.probability,
        "threshold_rests_on": scoring.threshold.rests_on,
        "block_threshold": scoring.block_threshold,
    }


def history(keeper: Keeper, *, before: int | None = None, limit: int = 100) -> dict[str, Any]:
    with keeper.store.database.connect() as db:
        page = ledger.history(db, before=before, limit=limit + 1)
    changes = [
        {
            "revision": e.revision,
            "at": spelled(e.at),
            "actor": e.actor,
            "kind": e.kind,
            "detail": {name: value for name, value in (e.detail or {}).items() if name != "changes"},
        }
        for e in page[:limit]
    ]
    return {"history": changes, "next_before": changes[-1]["revision"] if len(page) > limit else None}
