"""Learn from the traffic itself: deliveries that the model is sure of, and whom users write to.

People report mostly missed spam, so without a supply of good mail a model drifts toward flagging all.
"""

from collections.abc import Sequence
from typing import Final, NamedTuple

from bayesgate.clock import now
from bayesgate.feedback.lessons import leaving_out
from bayesgate.feedback.votes import Source
from bayesgate.ledger.intake import record_report
from bayesgate.ledger.keeper import Keeper
from bayesgate.mail import Reading, identity
from bayesgate.mail.reported import without_tags
from bayesgate.names import SELF
from bayesgate.store.queries.reports import Status, Use

# Nobody chose to hand this mail over, so only this much of each end is kept and learned. The foot
# matters: reported spam is learned whole, and would alone teach the words of small print.
KEPT_BYTES: Final = 1_000


class Sample(NamedTuple):
    reading: Reading
    is_spam: bool
    stands_for: int  # deliveries like it, since the last that was picked


def learn_samples(keeper: Keeper, samples: Sequence[Sample]) -> None:
    with keeper.turn():
        with keeper.changing(SELF) as change:
            live, policy, quotas = change.live(), keeper.policy(change.site), keeper.quotas
            quotas.catch_up(change.db, change.before.head)
            by_identity = {identity(each.reading): each for each in map(_untagged, samples)}
            for message, (whole, is_spam, stands_for) in by_identity.items():
                if not (policy.learning and policy.self_learning) or quotas.is_spent(Source.SELF, SELF):
                    break
                if message in live.taught or not keeper.sample_filter.admits(live.model, whole, is_spam):
                    continue
                reading = _excerpt(whole)
                tokens = live.model.tokenizer.tokenize(reading)
                unwanted = keeper.sample_filter.left_out(live.model, tokens, is_spam)
                reading, tokens = leaving_out(reading, tokens, unwanted)
                detail = {"by": Source.SELF.value, "stands_for": stands_for}
                entry = {"actor": SELF, "is_spam": is_spam, "decay": 1.0, "status": Status.LEARNED}
                record_report(change, message, reading, tokens, detail=detail, **entry)
                quotas.count(Use(now(), Source.SELF, SELF, 1.0))
        quotas.settle(change.head)


def _untagged(sample: Sample) -> Sample:
    return sample._replace(reading=without_tags(sample.reading))


def _excerpt(reading: Reading) -> Reading:
    """Less all that teaches nothing: the paths of links, the names of files and the message's id."""
    hosts = (b"/".join(link.split(b"/", 3)[:3]).partition(b"?")[0] for link in reading.links.split(b"\n"))
    kinds = (line.partition(b"\t")[0] + b"\t\t" for line in reading.attachments.splitlines())
    text = reading.text
    if len(text) > 2 * KEPT_BYTES:
        text = text[:KEPT_BYTES] + b"\n" + text[-KEPT_BYTES:]
    return reading._replace(
        text=text.decode(errors="ignore").encode(),
        links=b"\n".join(dict.fromkeys(host for host in hosts if b"//" in host)),
        attachments=b"\n".join(kinds),
        hidden=b"",
        message_id=b"",
    )
