"""The order in which a corpus is learned, and its splits. None depends on the order of the inputs.

Each class is put in order of arrival by itself, and the two are dealt out evenly. A Junk folder
covers the last month and an Inbox ten years: merged by date, the model would meet no spam until the end.
"""

from collections.abc import Iterator
from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.training.corpus import Corpus, Positions

HELD_OUT_SHARE: Final = 0.2


def interleaved(corpus: Corpus) -> Positions:
    return _dealt(_oldest_first(corpus, True), _oldest_first(corpus, False))


def split_by_time(corpus: Corpus, share: float) -> tuple[Positions, Positions]:
    """The older messages, and the newest `share` of each class's received mail, rounded down.

    Sent mail is cut at the same moment, since a reply quotes the message that it answers.
    """
    spam, ham = _oldest_first(corpus, True), _oldest_first(corpus, False)
    old_spam, old_ham = (_before_newest(~corpus.is_sent[each], share) for each in (spam, ham))
    return _dealt(spam[:old_spam], ham[:old_ham]), _dealt(spam[old_spam:], ham[old_ham:])


def _before_newest(is_received: NDArray[np.bool_], share: float) -> int:
    received = np.flatnonzero(is_received)
    newest = int(len(received) * share + 1e-9)
    return int(received[-newest]) if newest else len(is_received)


def folds(corpus: Corpus, count: int) -> Iterator[tuple[Positions, Positions]]:
    """For each fold, the messages to learn and those to score. The digests do the shuffling."""
    fold = np.empty(len(corpus.is_spam), np.intp)
    fold[np.lexsort((corpus.digests, corpus.is_sent, corpus.is_spam))] = np.arange(len(fold)) % count
    order = interleaved(corpus)
    for each in range(count):
        yield order[fold[order] != each], order[fold[order] == each]


def as_it_arrived(corpus: Corpus) -> Positions:
    """The lines of an index as they stand, unless they are grouped by label, which no arrival is."""
    changes_of_label = np.count_nonzero(corpus.is_spam[1:] != corpus.is_spam[:-1])
    if corpus.inputs.in_arrival_order and changes_of_label > 1:
        return np.arange(len(corpus.is_spam))
    return interleaved(corpus)


def _oldest_first(corpus: Corpus, is_spam: bool) -> Positions:
    positions = np.flatnonzero(corpus.is_spam == is_spam)
    if corpus.inputs.in_arrival_order:
        return positions
    positions = positions[np.lexsort((corpus.digests[positions], corpus.times[positions]))]
    undated = np.isnan(corpus.times[positions])
    return _dealt(positions[~undated], positions[undated])


def _dealt(*sequences: Positions) -> Positions:
    """One sequence in which each of these keeps its order and is spread evenly."""
    places = [(np.arange(len(each)) + 0.5) / max(len(each), 1) for each in sequences]
    return np.concatenate(sequences)[np.argsort(np.concatenate(places), kind="stable")]
