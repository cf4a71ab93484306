"""Fit the scheme's numbers on some corpora and report on the others; or switch each heuristic off in turn.

`python -m benchmarks.tuning CORPORA --fit-on NAME` does the first, and without `--fit-on` the second.
"""

import argparse
import math
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Final

from bayesgate.errors import BayesgateError, InvalidInputError
from bayesgate.tuning import SCHEME, SchemeTuning
from benchmarks.corpora import corpora_in
from benchmarks.tuning.errors import Sample, errors_of, samples_of

Errors = dict[str, dict[str, float]]  # by corpus and study

# The value at which each heuristic does nothing.
_OFF: Final = {
    "subject_share": 0.0,
    "headline_emphasis": 1.0,
    "clearly_good": math.inf,
    "young_words_discount": 0.0,
    "evening": 0.0,
    "young_evening": 0.0,
    "penalty": 1e6,
    "steepness": 1.0,
    "preview_size": 0.0,
    "margin": 0.0,
    "report_odds": 1e30,
    "least_belief": 0.0,
    "teaching_penalty": 0.0,
    "stretch_share": 0.0,
}
_STEP: Final = 1.25
# A step must lower the errors by this many percent, or chance would move every number.
_LEAST_GAIN: Final = 1.0
# Added to errors that are compared, so that one message more or less beside none is no large change.
_SLIGHT: Final = 0.5


def _measured(tuning: SchemeTuning, samples: dict[str, Sample]) -> Errors:
    return {name: errors_of(tuning, sample) for name, sample in samples.items()}


def _change(before: Errors, after: Errors, studies: Iterable[str] = ()) -> float:
    """In percent: the geometric mean over the corpora, and over these studies or all."""
    logs = (
        math.log((errors[study] + _SLIGHT) / (before[name][study] + _SLIGHT))
        for name, errors in after.items()
        for study in studies or errors
    )
    return 100 * math.expm1(fmean(logs))


def _print_table(head: list[str], rows: Iterable[list[str]]) -> None:
    print(f"| {' | '.join(head)} |\n{'| --- ' * len(head)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def _switch_off(samples: dict[str, Sample]) -> None:
    before = _measured(SCHEME, samples)
    studies = list(next(iter(before.values())))
    tried = ((name, _measured(SCHEME._replace(**{name: off}), samples)) for name, off in _OFF.items())
    _print_table(
        ["Percent more error without", *studies],
        ([name, *(f"{_change(before, after, [each]):+.0f}" for each in studies)] for name, after in tried),
    )


def _fitted(samples: dict[str, Sample]) -> SchemeTuning:
    """Each number in turn is stepped up, or else down, for as long as that gains."""
    best, errors = SCHEME, _measured(SCHEME, samples)
    for name in SCHEME._fields:
        for factor in (_STEP, 1 / _STEP):
            while True:
                tried = best._replace(**{name: float(f"{getattr(best, name) * factor:.3g}")})
                if max(tried.length_power, tried.subject_share, tried.young_words_discount) > 1:
                    break
                if _change(errors, after := _measured(tried, samples)) > -_LEAST_GAIN:
                    break
                best, errors = tried, after
            if getattr(best, name) != getattr(SCHEME, name):
                break
    return best


def _refit(samples: dict[str, Sample], fit_on: list[str]) -> None:
    best = _fitted({name: samples[name] for name in fit_on})
    values = zip(SCHEME._fields, SCHEME, best, strict=True)
    _print_table(["Number", "Now", "Refitted"], ([n, f"{a:g}", f"{b:g}"] for n, a, b in values if a != b))
    before, after = _measured(SCHEME, samples), _measured(best, samples)
    rows = [
        [study, *(f"{before[name][study]:.1f} / {after[name][study]:.1f}" for name in samples)]
        for study in before[fit_on[0]]
    ]
    rows.append(["Change", *(f"{_change(before, {name: after[name]}):+.1f}%" for name in samples)])
    names = (f"{name} ({'fitted' if name in fit_on else 'held out'})" for name in samples)
    _print_table(["Error now / refitted", *names], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="CORPORA", help="holds NAME/index or NAME.tsv for each")
    parser.add_argument("--corpus", action="append", metavar="NAME", help="only this one; may be repeated")
    parser.add_argument("--fit-on", action="append", default=[], metavar="NAME", help="may be repeated")
    parser.add_argument("--messages", type=int, default=4_000, help="at most, from each corpus")
    arguments = parser.parse_args()
    try:
        corpora = corpora_in(arguments.folder, arguments.corpus)
        names = {corpus.name for corpus in corpora}
        if len(names) < 2 or not set(arguments.fit_on) < names or arguments.messages < 200:
            raise InvalidInputError(
                f"it takes two corpora and 200 messages, and --fit-on some but not all of {sorted(names)}"
            )
        samples = samples_of(corpora, arguments.messages)
    except (BayesgateError, OSError) as error:
        parser.exit(1, f"{error}\n")
    if arguments.fit_on:
        _refit(samples, arguments.fit_on)
    else:
        _switch_off(samples)


if __name__ == "__main__":
    main()
