"""Print a Markdown table for each study: `python -m benchmarks.speed CORPORA [STUDY ...]`."""

from typing import Final

from benchmarks.speed import bulk, changes, first_start, growth, limits, milter, scoring, shell
from benchmarks.speed.sizes import OPTIONS, SIZES
from benchmarks.studies import main

_STUDIES: Final = {
    "scoring": scoring.beside_rspamd,
    "milter": milter.beside_other_milters,
    "schemes": scoring.schemes,
    "other-schemes": scoring.other_schemes,
    "forms": scoring.forms,
    "doors": scoring.doors,
    "shell": shell.beside_the_release,
    "first-start": first_start.beside_the_release,
    "train": bulk.train,
    "bulk-score": bulk.score,
    "commands": bulk.commands,
    "reports": changes.reports,
    "postgresql": changes.reports_on_postgresql,
    "workers": changes.workers,
    "latency": changes.latency,
    "large-table": growth.large_table,
    "revoke": growth.revoke,
    "revoke-reports": growth.revoke_beside_the_release,
    "million-reports": growth.million_reports,
    "million-deliveries": growth.million_deliveries,
    "search": growth.search,
    "limits": limits.extremes,
}

if __name__ == "__main__":
    OPTIONS.parse_known_args(namespace=SIZES)
    main("benchmarks.speed", _STUDIES, [OPTIONS])
