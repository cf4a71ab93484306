"""Two sites get the same mail. Only one has a mishap, and undoes it: does it then score like its twin?"""

import shutil
from pathlib import Path
from typing import Final

from bayesgate.operations import Activate, Operation, ReportMail, Revoke, RollBack
from benchmarks.corpora import Corpus, Mail
from benchmarks.service import new_store
from benchmarks.site.filters import Bayesgate, count_flagged, embedded
from benchmarks.site.life import classes
from benchmarks.site.trials import trained_version
from benchmarks.studies import Cells

_TRAINED, _DELIVERED, _TESTED = 1_000, 1_500, 1_200
_LIES: Final = 240
_UNDER_THE_BAD_VERSION: Final = 600
_RECIPIENT: Final = "user@site.example"


def undo(corpus: Corpus, _rounds: int) -> Cells:
    mail = corpus.shuffled(0)
    trained, delivered, tested = mail[:_TRAINED], mail[_TRAINED:][:_DELIVERED], mail[-_TESTED:]
    lies = [each.raw for each in mail[_TRAINED + _DELIVERED : -_TESTED] if each.is_spam][:_LIES]
    if len(lies) < _LIES:
        return
    with new_store(trained) as store:
        poison = ReportMail(messages=lies, label="ham", reporter="mal")
        rates = _undone(store, poison, delivered, Revoke(reporter="mal"), tested)
        yield f"{_LIES} spam reported as good, then revoked", rates
    with new_store(trained) as store:
        swapped = trained_version(store, [Mail(raw, not is_spam) for raw, is_spam in trained])
        mishap, remedy = Activate(version=swapped, force=True), RollBack(keep_feedback=True)
        rates = _undone(store, mishap, delivered[:_UNDER_THE_BAD_VERSION], remedy, tested)
        yield "A version with swapped labels, then rolled back", rates


def _undone(
    store: Path, mishap: Operation, delivered: list[Mail], remedy: Operation, tested: list[Mail]
) -> str:
    with embedded(shutil.copytree(store, store.with_name("twin"))) as twin, embedded(store) as site:
        site.perform(mishap)
        for each in (site, twin):
            count_flagged(each, delivered, _RECIPIENT)
        before = _rates(site, tested)
        site.perform(remedy)
        return f"{before}, then {_rates(site, tested)}; the twin {_rates(twin, tested)}"


def _rates(site: Bayesgate, mail: list[Mail]) -> str:
    """The percent of good mail flagged, and of spam caught."""
    caught, lost = (100 * count_flagged(site, side, None) / len(side) for side in classes(mail))
    return f"{lost:.1f} / {caught:.1f}"
