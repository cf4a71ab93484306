"""Print a Markdown table for each study: `python -m benchmarks.site CORPORA [STUDY ...]`."""

from typing import Final

from benchmarks.site import life, mishaps, saboteur, senders, trials, undo
from benchmarks.studies import main

_STUDIES: Final = {
    "life": life.life,
    "hard-lives": life.hard_lives,
    "taste": mishaps.taste,
    "first-day": mishaps.first_day,
    "sent": mishaps.sent,
    "outsider": mishaps.outsider,
    "saboteur": saboteur.saboteur,
    "senders": senders.senders,
    "undo": undo.undo,
    "trials": trials.trials,
}


if __name__ == "__main__":
    main("benchmarks.site", _STUDIES)
