"""Print a Markdown table for each study: `python -m benchmarks.accuracy CORPORA [STUDY ...]`."""

from typing import Final

from benchmarks.accuracy import early, online, padding, recent, trained
from benchmarks.studies import main

_STUDIES: Final = {
    "online": online.online,
    "online-peer": online.online_peer,
    "shuffled": online.shuffled,
    "wrong-labels": online.wrong_labels,
    "mistakes-only": online.mistakes_only,
    "first-messages": early.first_messages,
    "later-mail": trained.later_mail,
    "padding": padding.padding,
    "young-site": recent.young_site,
    "disguises": recent.disguises,
    "options": trained.options,
}


if __name__ == "__main__":
    main("benchmarks.accuracy", _STUDIES)
