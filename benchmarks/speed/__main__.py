"""Print a Markdown table for each study: `python -m benchmarks.speed CORPORA [STUDY ...]`."""

from typing import Final

from benchmarks.speed import bulk, changes, growth, limits, scoring
from benchmarks.studies import main

_STUDIES: Final = {
    "scoring": scoring.beside_rspamd,
    "forms": scoring.forms,
    "doors": scoring.doors,
    "bulk": bulk.beside_bogofilter,
    "commands": bulk.commands,
    "reports": changes.reports,
    "workers": changes.workers,
    "latency": changes.latency,
    "large-table": growth.large_table,
    "revoke": growth.revoke,
    "million-reports": growth.million_reports,
    "limits": limits.extremes,
}

if __name__ == "__main__":
    main("benchmarks.speed", _STUDIES)
