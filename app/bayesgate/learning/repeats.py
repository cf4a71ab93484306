"""Tell a report that merely repeats an earlier one, so that a retry adds nothing to the ledger.

It must stay a mere repeat whichever other reports are revoked or reinstated later. So a vote that is
cast again after somebody contradicted it is a new report.
"""

from bayesgate.learning import own_reports
from bayesgate.learning.change import Change
from bayesgate.learning.votes import Source, Vote
from bayesgate.mail import Reading
from bayesgate.store import earlier_reports
from bayesgate.store.ledger import Entry
from bayesgate.store.reports import Status


def repeated_report(
    change: Change, message: bytes, reading: Reading, reporter: str, vote: Vote, *, would_wait: bool
) -> Entry | None:
    """`would_wait`: as a new report, this one would be held."""
    live = change.live()
    votes = live.votes_on(message)
    # Votes from tables of format 1 have the voter 0.
    if not (would_wait or any(each.voter in (vote.voter, 0) for each in votes.values())):
        return None
    is_contested = False
    for entry in reversed(earlier_reports.about(change.db, message)):
        if entry.actor != reporter or entry.revoked_in:
            is_contested |= entry.is_spam != vote.is_spam and entry.status != Status.FORGOTTEN
        elif entry.is_spam != vote.is_spam:
            return None
        elif entry.status == Status.HELD:
            return entry if would_wait else None
        else:
            cast, people = votes.get(entry.revision), (entry.detail or {}).get("for", ())
            is_same = cast and cast.source in (vote.source, Source.ADMIN) and not is_contested
            return (
                entry
                if is_same and own_reports.agrees(live.personal, people, reading, vote.is_spam)
                else None
            )
    return None
