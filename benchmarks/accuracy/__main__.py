"""Print a Markdown table for each study: `python -m benchmarks.accuracy CORPORA [STUDY ...]`."""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Final

from app.errors import BayesgateError
from benchmarks.accuracy import early, online, trained
from benchmarks.accuracy.corpora import Corpus, corpora_in

_STUDIES: Final = {
    "online": online.online,
    "wrong-labels": online.wrong_labels,
    "mistakes-only": online.mistakes_only,
    "first-messages": early.first_messages,
    "enforcing": early.enforcing,
    "later-mail": trained.later_mail,
    "padding": trained.padding,
    "options": trained.options,
}


def _table(study: str, corpora: list[Corpus], draws: int) -> str:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for corpus in corpora:
        for heading, cell in _STUDIES[study](corpus, draws):
            rows[heading][corpus.name] = cell
    names = [corpus.name for corpus in corpora]
    lines = [[study, *names], ["---"] * (1 + len(names))]
    lines += [[heading, *(cells.get(name, "") for name in names)] for heading, cells in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="CORPORA", help="holds NAME/index or NAME.tsv for each")
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"{', '.join(_STUDIES)}; by default all")
    parser.add_argument("--corpus", action="append", metavar="NAME", help="only this one; may be repeated")
    parser.add_argument("--draws", type=int, default=3, help="seeds for each study that uses chance")
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(_STUDIES):
        parser.error(f"there is no study {min(unknown)}, only {', '.join(_STUDIES)}")
    if arguments.draws < 1:
        parser.error("--draws must be at least 1")
    try:
        corpora = corpora_in(arguments.folder, arguments.corpus)
        for study in arguments.studies or _STUDIES:
            print(_table(study, corpora, arguments.draws), flush=True)
    except (BayesgateError, OSError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
