"""`bayesgate train`: labelled mail to a new version. After any error in the input, none is written."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from bayesgate.cli.inputs import JobsOption, MailOptions, ModelOptions, with_option_groups
from bayesgate.cli.session import Session, StoreOptions, threshold_rule
from bayesgate.errors import ConflictError
from bayesgate.operations import Activate
from bayesgate.sources.batches import Workers, in_batches
from bayesgate.training import wording


@with_option_groups
def train(
    on: StoreOptions,
    mail: MailOptions,
    model: ModelOptions,
    activate: Annotated[bool, typer.Option("--activate", help="Make the new version the live one.")] = False,
    keep_feedback: Annotated[
        bool, typer.Option(help="With --activate: replay the live model's reports on the new version.")
    ] = True,
    force: Annotated[
        bool, typer.Option("--force", help="Activate even if it fails its trial, or stops filtering.")
    ] = False,
    jobs: JobsOption = None,
) -> None:
    """Train a new version on labelled mail. The live model stays as it is, unless --activate."""
    inputs = mail.inputs()
    with Workers(in_batches(inputs.items()), jobs) as workers:
        # Each library is loaded when the other processes have work to do meanwhile.
        from bayesgate.training.spool import Spool

        model_settings, spool = model.settings(mail.encoding), Spool(workers, on.settings.authserv_id)
        from bayesgate.training.corpus import Corpus
        from bayesgate.training.fitting import train_corpus
        from bayesgate.versions import catalog

        rule, corpus = threshold_rule(on), Corpus(inputs, spool)
        fitted, threshold, provenance = train_corpus(corpus, model_settings, rule)
    with Session(on, create=True) as session:
        added = catalog.add_trained(session.keeper, session.actor, fitted.model, provenance)
        result = added["provenance"] | added | {"activated": activate, "folders": corpus.folders()}
        result |= {"threshold": threshold.probability, "threshold_rests_on": threshold.rests_on}
        if activate:
            result |= _activated(session, added["version"], keep_feedback, force)
    if result["evaluation"]:  # again, since the reports that were kept may have moved the threshold
        result["evaluation"] |= fitted.held_out.figures(result["threshold"], result["threshold_rests_on"])
    print(json.dumps(result) if on.as_json else _summary(result, on.store, keep_feedback))


def _activated(session: Session, version: str, keep_feedback: bool, force: bool) -> dict[str, Any]:
    asked = Activate(version=version, keep_feedback=keep_feedback, keep_enforcing=True, force=force)
    try:
        return session.call(asked)
    except ConflictError as refusal:
        way_on = ". --force activates it anyway" if refusal.facts.get("stops_filtering") else ""
        raise ConflictError(f"{version} was written, but not activated: {refusal}{way_on}") from None


def _summary(result: dict[str, Any], store: Path | None, keep_feedback: bool) -> str:
    version = result["version"]
    lines = [
        f"Trained on {wording.input_line(result['input'])}.",
        *(wording.folders_line(label, counts) for label, counts in result["folders"].items() if counts),
        _held_out_line(result),
        f"Wrote {version} ({result['scheme']}, {result['tokens']:,} tokens).",
        wording.threshold_line(result),
    ]
    if result["activated"]:
        lines += [*_switch_lines(result), f"{version} is live. To go back: bayesgate models rollback"]
    else:
        command = f"bayesgate models activate {version}{' --keep-feedback' * keep_feedback}"
        lines.append(f"To make it live: {command}")
    if store:
        lines[-1] += wording.printable(f" --store {shlex.quote(str(store))}")
    return "\n".join(lines)


def _held_out_line(result: dict[str, Any]) -> str:
    if held_out := result["evaluation"]:
        mistakes, tested = held_out["confusion"], held_out["tested"]
        return (
            f"Held out, at threshold {held_out['threshold']:.10g}: "
            f"flagged {mistakes['false_positives']:,} of {tested['ham']:,} received ham, "
            f"missed {mistakes['false_negatives']:,} of {tested['spam']:,} spam; "
            f"1 - AUC {wording.percent(held_out['one_minus_auc'], 3)}."
        )
    if result["sent"]:
        return (
            "No held-out result: sent mail does not show how received good mail will fare, and does not "
            "count toward enforcing. Train on an Inbox too."
        )
    return "Too few messages for a held-out result."


def _switch_lines(result: dict[str, Any]) -> list[str]:
    check, kept, dropped = result["check"], result["reports_kept"], result["reports_dropped"]
    outcome = "No trial" if check["worse"] is None else f"Trial {check['result']}"
    lines = [f"{outcome}. {check['summary']}"]
    if kept or dropped:
        lost = f", and dropped {dropped:,}" if dropped else ""
        lines.append(f"Kept {kept:,} of the users' reports{lost}.")
    if result["notice"]:
        lines.append(f"Note: {result['notice']}")
    return lines
