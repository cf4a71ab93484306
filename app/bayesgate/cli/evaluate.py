"""`bayesgate evaluate`: how well a scheme, or a stored version, does on labelled mail."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from bayesgate.cli.inputs import JobsOption, MailOptions, ModelOptions, ThresholdOption, with_option_groups
from bayesgate.cli.session import StoreOptions, threshold_rule
from bayesgate.errors import InvalidInputError
from bayesgate.sources.batches import Workers, in_batches
from bayesgate.training import wording

_FOLDS = 5
Method = Literal["time", "kfold", "online"]


@with_option_groups
def evaluate(
    on: StoreOptions,
    mail: MailOptions,
    model: ModelOptions,
    method: Annotated[Method | None, typer.Option(help="How to split.", show_default="time")] = None,
    holdout: Annotated[
        float | None,
        typer.Option(
            min=0.01, max=0.99, metavar="SHARE", help="By time: the share to score.", show_default="0.2"
        ),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, max=100, metavar="K", help="Implies kfold.", show_default=str(_FOLDS))
    ] = None,
    version: Annotated[
        str | None, typer.Option(metavar="ID", help="Train nothing; try this version, or `live`.")
    ] = None,
    threshold: ThresholdOption = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with plots.")] = None,
    jobs: JobsOption = None,
) -> None:
    """Measure accuracy on labelled mail that the model has not learned. No version is written."""
    from bayesgate.runtime.shell import open_model
    from bayesgate.training.corpus import Corpus
    from bayesgate.training.evaluation import Evaluation
    from bayesgate.training.order import HELD_OUT_SHARE
    from bayesgate.training.page import page
    from bayesgate.training.spool import Spool

    settings, inputs = on.settings, mail.inputs()
    if html and (html.is_dir() or not os.access(html.parent, os.W_OK)):
        raise InvalidInputError(f"cannot write {html}: it is a folder, or its folder is missing or read-only")
    if version is not None and (method or holdout or folds or model != ModelOptions()):
        raise InvalidInputError("--version trains nothing, so it takes no method and no model options")
    method = method or ("kfold" if folds else "time")
    if (holdout and method != "time") or (folds and method != "kfold"):
        raise InvalidInputError("--holdout goes with --method time, and --folds with --method kfold")
    options = model.settings(mail.encoding)
    stored = None if version is None else open_model(settings, None if version == "live" else version)
    rule = threshold_rule(on, threshold)
    with Workers(in_batches(inputs.items()), jobs) as workers:
        evaluation = Evaluation(Corpus(inputs, Spool(workers, settings.authserv_id)), rule)
        if stored:
            evaluation.stored(*stored)
        elif method == "time":
            evaluation.by_time(options, holdout or HELD_OUT_SHARE)
        elif method == "kfold":
            evaluation.in_folds(options, folds or _FOLDS)
        else:
            evaluation.online(options)
        report = evaluation.report()
    if html:
        html.touch(0o600)  # the page quotes words and file names of private mail
        html.write_text(page(report, evaluation.scores()), "utf-8")
    if on.as_json:
        print(json.dumps(report))
    else:
        _print_tables(report)


def _print_tables(report: wording.Report) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    # With markup, emoji codes and highlighting off, a token such as `[red]` stays what it is.
    console = Console(markup=False, emoji=False, highlight=False)

    def print_table(rows: wording.Rows, text_columns: int = 1) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for at, name in enumerate(rows[0]):
            table.add_column(name, justify="left" if at < text_columns else "right", overflow="fold")
        for row in rows[1:]:
            table.add_row(*row)
        console.print(table)
        console.line()

    print(f"Read {wording.input_line(report['input'])}.\n{wording.method_line(report)}")
    print(f"{wording.threshold_line(report)}\n")
    print_table(wording.confusion_rows(report))
    print_table(wording.figure_rows(report))
    print_table(wording.threshold_rows(report))
    print(wording.suggestion_line(report))
    for kind, title in wording.MISTAKES.items():
        if report[kind]["worst"]:
            print(f"\n{title}: {report['confusion'][kind]:,}\n")
            print_table(wording.token_rows(report[kind]))
            print_table(wording.worst_rows(report[kind]), text_columns=2)
