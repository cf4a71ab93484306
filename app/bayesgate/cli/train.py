"""`bayesgate train`: labelled mail to a new version. After any error in the input, none is written."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from bayesgate.cli.inputs import JobsOption, MailOptions, ModelOptions, with_option_groups
from bayesgate.cli.options import DatabaseOption, JsonOption, StoreOption, settings_from
from bayesgate.training import wording


@with_option_groups
def train(
    mail: MailOptions,
    model: ModelOptions,
    activate: Annotated[bool, typer.Option("--activate", help="Make the new version the live one.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Activate even if it flags more good mail.")] = False,
    jobs: JobsOption = None,
    store: StoreOption = None,
    database_url: DatabaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a new version on labelled mail. The live model stays as it is, unless --activate."""
    from bayesgate.cli.progress_bar import progress_bar
    from bayesgate.runtime.shell import add_trained
    from bayesgate.training.bulk import train_corpus
    from bayesgate.training.corpus import read_corpus

    settings = settings_from(store=store, database_url=database_url)
    inputs, model_settings = mail.inputs(), model.settings(mail.encoding)
    with progress_bar() as progress, read_corpus(inputs, progress, jobs) as corpus:
        trained, provenance = train_corpus(corpus, model_settings, settings.threshold, progress)
    added = add_trained(settings, trained, provenance, activate=activate, force=force)
    result = (
        {"scheme": model_settings.scheme, "tokens": trained.size, "activated": activate} | provenance | added
    )
    print(json.dumps(result) if as_json else _summary(result, store))


def _summary(result: dict[str, Any], store: Path | None) -> str:
    version = result["version"]
    lines = [f"Trained on {wording.input_line(result['input'])}."]
    if held_out := result["evaluation"]:
        mistakes, tested = held_out["confusion"], held_out["tested"]
        lines.append(
            f"Held out, at threshold {held_out['threshold']:g}: flagged {mistakes['false_positives']:,} of "
            f"{tested['ham']:,} ham, missed {mistakes['false_negatives']:,} of {tested['spam']:,} spam; "
            f"1 - AUC {wording.percent(held_out['one_minus_auc'], 3)}."
        )
    else:
        lines.append("Too few messages for a held-out result.")
    lines.append(f"Wrote {version} ({result['scheme']}, {result['tokens']:,} tokens).")
    if result["activated"]:
        lines.append(f"{version} is live. To go back: bayesgate models rollback")
    else:
        lines.append(f"To make it live: bayesgate models activate {version}")
    if store:
        lines[-1] += wording.printable(f" --store {shlex.quote(str(store))}")
    return "\n".join(lines)
