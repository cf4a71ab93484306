"""What a mail server knows of a message beside its bytes."""

from typing import Final, NamedTuple

MOST_RECIPIENTS: Final = 10_000  # ten times what Postfix takes by default


class Envelope(NamedTuple):
    """A door fills in what it was told. A message that has an envelope is a delivery."""

    recipients: tuple[str, ...] = ()
    sender: str = ""  # MAIL FROM
    client: str = ""  # the sending host's address
    queue_id: str = ""
    user: str = ""  # who logged in to send it, which makes it outgoing mail
    # The caller showed a token, or used the milter or spamd. Only then is personal state read or
    # written, and the message self-learned.
    trusted: bool = False
    # The one person whose verdict is asked for, after aliases were expanded. `recipients` then holds
    # the addresses through which the mail reached them, and the delivery has been counted already.
    mailbox: str = ""
