"""Read a message that is reported or trained on: a wrapped or tagged copy counts as its original.

Scoring never unwraps, or a spammer would attach something harmless.
"""

from bayesgate.mail.reported.originals import originals_of, read_reported
from bayesgate.mail.reported.tags import untagged, without_tags

__all__ = ["originals_of", "read_reported", "untagged", "without_tags"]
