"""Run studies from the command line, and print a Markdown table for each, with a column a corpus."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from bayesgate.errors import BayesgateError
from benchmarks.corpora import Corpus, corpora_in

Cells = Iterator[tuple[str, str]]  # the heading of a row, and this corpus's cell in it
Study = Callable[[Corpus, int], Cells]  # also takes the number of rounds


def main(package: str, studies: Mapping[str, Study], options: Sequence[argparse.ArgumentParser] = ()) -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {package}", parents=options)
    parser.add_argument("folder", type=Path, metavar="CORPORA", help="holds NAME/index or NAME.tsv for each")
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"{', '.join(studies)}; by default all")
    parser.add_argument("--corpus", action="append", metavar="NAME", help="only this one; may be repeated")
    parser.add_argument("--rounds", type=int, default=3, help="repeats of what depends on chance or timing")
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(studies):
        parser.error(f"there is no study {min(unknown)}, only {', '.join(studies)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        corpora = corpora_in(arguments.folder, arguments.corpus)
        for name in arguments.studies or studies:
            print(_table(name, studies[name], corpora, arguments.rounds), flush=True)
    except (BayesgateError, OSError) as error:
        parser.exit(1, f"{error}\n")


def _table(name: str, study: Study, corpora: list[Corpus], rounds: int) -> str:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for corpus in corpora:
        for heading, cell in study(corpus, rounds):
            rows[heading][corpus.name] = cell
    names = [corpus.name for corpus in corpora]
    lines = [[name, *names], ["---"] * (1 + len(names))]
    lines += [[heading, *(cells.get(name, "") for name in names)] for heading, cells in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
