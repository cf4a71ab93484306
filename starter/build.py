"""Build the starter table: `python -m starter.build SPAMASSASSIN_FOLDER`.

It learns the subjects and bodies of the SpamAssassin public corpus, and the model-written,
model-labelled messages in this folder. The same input gives the same file.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

import numpy as np

from bayesgate.errors import BayesgateError, InvalidInputError, TooLargeError
from bayesgate.labels import HAM, SPAM
from bayesgate.mail import Reading
from bayesgate.model import ModelSettings, dump_table, train
from bayesgate.model.model import Model
from bayesgate.model.table import MESSAGES
from bayesgate.sources.batches import Workers, in_batches
from bayesgate.sources.inputs import Inputs
from bayesgate.tokens import Tokenizer, Tokens
from bayesgate.training import order
from bayesgate.training.corpus import Corpus
from bayesgate.training.spool import Spool

_HERE: Final = Path(__file__).parent
_WRITTEN: Final = Inputs(tables=[str(_HERE / "english.tsv"), str(_HERE / "chinese.tsv")])
_MOST_BYTES: Final = 1_500_000
_TOKENS: Final = 45_000
_DECIMALS: Final = 2
# The written messages are few and short, and stand for all of today's mail and all Chinese good mail.
_PASSES_OVER_WRITTEN: Final = 10
# Its plain counts stand for a few hundred messages, so that a site's own mail soon outweighs them.
_PLAIN_SHARE: Final = 0.05


def _compacted(model: Model) -> Model:
    """A copy with only the most telling tokens and rounded counts, for a small file."""
    small = model.copy()
    small.multiply(model.totals.scale)
    counts = small.table.counts[: small.table.used]
    counts.round(_DECIMALS, out=counts)
    small.totals.scale = 1.0
    weights = model.scorer().token_weights(model.table.keys[: model.table.used])
    # A token is worth what it adds to all the messages that hold it.
    small.keep(small.table.highest(np.abs(weights) * (counts[:, SPAM] + counts[:, HAM]), _TOKENS))
    return small


def build(folder: Path) -> bytes:
    # The corpus's share of spam says nothing about anybody's mail today.
    settings = ModelSettings.for_scheme(balance_classes=True)
    with _read(_corpus_in(folder)) as public, _read(_WRITTEN) as written:
        model = train(settings, _examples(public, written, Tokenizer(settings.tokens)))
        provenance = {
            "starter": True,
            "trained": {label: count + written.classes()[label] for label, count in public.classes().items()},
            "sources": [
                "SpamAssassin public corpus (Apache SpamAssassin project): subjects and bodies",
                f"{len(written.is_spam)} model-written, model-labelled messages in English and Chinese",
            ],
            "date_range": public.described()["date_range"],
            "evaluation": None,
        }
    model.table.counts[:, [SPAM, HAM]] *= _PLAIN_SHARE
    model.table.sums[MESSAGES] *= _PLAIN_SHARE
    table = b"".join(dump_table(_compacted(model), provenance))
    if len(table) > _MOST_BYTES:
        raise TooLargeError(f"the table has {len(table):,} bytes, and may have {_MOST_BYTES:,}")
    return table


@contextmanager
def _read(inputs: Inputs) -> Iterator[Corpus]:
    with Workers(in_batches(inputs.items()), None) as workers:
        yield Corpus(inputs, Spool(workers, shown=False))


def _corpus_in(folder: Path) -> Inputs:
    """Either an index, or the folders that the corpus's archives unpack to: easy_ham, spam_2 and so on."""
    if (folder / "index").is_file():
        return Inputs(indexes=[str(folder / "index")])
    spam, ham = ([str(path) for path in folder.glob(names) if path.is_dir()] for names in ("spam*", "*_ham*"))
    if not spam or not ham:
        raise InvalidInputError(f"{folder} has no index, and no folders such as spam and easy_ham")
    return Inputs(spam=[spam], ham=[ham])


def _examples(public: Corpus, written: Corpus, tokenizer: Tokenizer) -> Iterator[tuple[Tokens, bool]]:
    """The written messages come again after each part of the corpus, and so have the last word."""
    for part in np.array_split(order.interleaved(public), _PASSES_OVER_WRITTEN):
        for corpus, positions in ((public, part), (written, order.interleaved(written))):
            for position in positions:
                reading = corpus.reading(position)
                tokens = tokenizer.tokenize(Reading(subject=reading.subject, text=reading.text))
                yield tokens, corpus.is_spam.item(position)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="SPAMASSASSIN_FOLDER")
    parser.add_argument("--output", type=Path, default=_HERE.parent / "model_store" / "starter.json")
    arguments = parser.parse_args()
    try:
        table = build(arguments.folder)
    except BayesgateError as error:
        parser.exit(1, f"{error}\n")
    arguments.output.write_bytes(table)
    print(f"Wrote {len(table):,} bytes to {arguments.output}")


if __name__ == "__main__":
    main()
