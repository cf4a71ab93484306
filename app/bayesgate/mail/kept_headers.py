"""The headers whose words count as evidence, beside From and Subject."""

from typing import Final

# A list of what to keep, not of what to skip: recipients, dates, signatures and other filters'
# verdicts come under ever new names, and each would teach the model something false.
KEPT_HEADERS: Final = frozenset(
    {b"reply-to", b"sender", b"list-id", b"x-mailer", b"user-agent", b"precedence", b"x-priority"}
)
