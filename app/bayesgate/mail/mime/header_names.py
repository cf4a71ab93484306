"""The headers that the reader knows, and what each is good for."""

from typing import Final

from bayesgate.mail.primitives.scan import table_of
from bayesgate.mail.reading import KEPT_HEADERS

# A header's kind. First what servers add or what only shows that this is mail, and from FROM on what the
# sender writes. An ARRIVAL is a Received line above all of those.
OTHER, ARRIVAL, RECEIVED, RESULTS, DELIVERY, ENCODING, DATE, TO, CC = range(9)
FROM, SUBJECT, MESSAGE_ID, MIME_VERSION, TYPE, DISPOSITION, REPLY_TO, SENDER = range(9, 17)
UNSUBSCRIBE, SIGNATURE, LIST, IN_REPLY_TO, REFERENCES, AUTOMATIC, FIRST_HABIT = range(17, 24)

# A list of what to keep, for the reason given in reading.py. Content-Transfer-Encoding is left out,
# since a server rewrites it for a next hop that takes only 7 bits.
_STANDARD: Final = """
    organization content-language
    accept-language thread-topic thread-index importance priority sensitivity precedence errors-to
    disposition-notification-to return-receipt-to mail-followup-to autocrypt user-agent
    list-unsubscribe-post list-help list-post list-archive list-subscribe list-owner mailing-list
    feedback-id cfbl-address bimi-selector domainkey-signature
"""
_MAIL_PROGRAMS: Final = """
    x-mailer x-priority x-msmail-priority x-mimeole x-accept-language x-ms-has-attach x-ms-tnef-correlator
    x-php-originating-script x-php-script x-mailman-version x-beenthere x-google-original-from
"""
_BULK_SENDERS: Final = """
    x-feedback-id x-report-abuse x-report-abuse-to x-complaints-to x-csa-complaints x-abuse x-campaign
    x-campaignid x-campaign-id x-job x-mailer-lid x-sg-eid x-mailgun-sid x-ses-outgoing x-mc-user
    x-mandrill-user x-msfbl x-sfmc-stack x-pm-message-id x-mj-mid x-sib-id
"""
_HABITS: Final = (_STANDARD + _MAIL_PROGRAMS + _BULK_SENDERS).split()
KINDS: Final = (
    {"received": RECEIVED, "authentication-results": RESULTS, "date": DATE, "to": TO, "cc": CC}
    | {"return-path": DELIVERY, "delivered-to": DELIVERY, "content-transfer-encoding": ENCODING}
    | {"from": FROM, "subject": SUBJECT, "message-id": MESSAGE_ID, "mime-version": MIME_VERSION}
    | {"content-type": TYPE, "content-disposition": DISPOSITION, "reply-to": REPLY_TO, "sender": SENDER}
    | {"list-unsubscribe": UNSUBSCRIBE, "dkim-signature": SIGNATURE, "list-id": LIST}
    | {"in-reply-to": IN_REPLY_TO, "references": REFERENCES}
    | dict.fromkeys(["auto-submitted", "x-autoreply", "x-autorespond", "x-qq-auto-reply"], AUTOMATIC)
    | dict.fromkeys(["content-id", "content-description", "x-spam-status", "x-spam-flag"], OTHER)
    | {name: kind for kind, name in enumerate(_HABITS, FIRST_HABIT)}
)

# An entry is a kind, with these flags above it.
KIND: Final = 0xFF
KEPT: Final = 0x100  # its value goes into the reading
EVERYDAY: Final = 0x200  # people also write it in notes, so one alone does not make a message
TELLING: Final = 0x400  # one does
TECHNICAL: Final = 0x800  # it cannot be taken for a line of text
_FLAGS: Final = {
    KEPT: b" ".join(KEPT_HEADERS).decode(),
    EVERYDAY: "date to cc",
    TELLING: "from subject message-id content-type content-transfer-encoding content-disposition",
    TELLING | TECHNICAL: "received mime-version return-path delivered-to reply-to in-reply-to dkim-signature "
    "content-id content-description content-language list-id list-unsubscribe x-spam-status x-spam-flag "
    "x-mailer",
}
ENTRIES: Final = table_of(
    {
        name: kind + sum(flags for flags in _FLAGS if name in _FLAGS[flags].split())
        for name, kind in KINDS.items()
    }
)
