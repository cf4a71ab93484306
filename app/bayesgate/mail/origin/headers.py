"""Note the headers that say something about a message's origin."""

from typing import Final

from bayesgate.mail.origin.workspace import HEADER_KINDS, MAX_HEADERS, Workspace
from bayesgate.mail.primitives import step
from bayesgate.mail.primitives.scan import MISSING, look_up, skip_space, table_of
from bayesgate.mail.primitives.span import Span

# What servers add, what only shows that this is mail, and from FROM on what the sender writes.
RECEIVED, RESULTS, DELIVERY, DATE, TO, CC = range(6)
FROM, SUBJECT, MESSAGE_ID, MIME_VERSION, CONTENT_TYPE = range(6, 11)
REPLY_TO, SENDER, UNSUBSCRIBE, SIGNATURE, LIST, IN_REPLY_TO, REFERENCES, AUTOMATIC, HABIT = range(11, 20)

# A list of what to keep, for the reason given in reading.py. Content-Transfer-Encoding is left out,
# since a server rewrites it for a next hop that takes only 7 bits.
_STANDARD: Final = """
    organization content-language content-disposition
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
KINDS: Final = table_of(
    {
        "received": RECEIVED,
        "authentication-results": RESULTS,
        "return-path": DELIVERY,
        "delivered-to": DELIVERY,
        "date": DATE,
        "to": TO,
        "cc": CC,
        "from": FROM,
        "subject": SUBJECT,
        "message-id": MESSAGE_ID,
        "mime-version": MIME_VERSION,
        "content-type": CONTENT_TYPE,
        "reply-to": REPLY_TO,
        "sender": SENDER,
        "list-unsubscribe": UNSUBSCRIBE,
        "dkim-signature": SIGNATURE,
        "list-id": LIST,
        "in-reply-to": IN_REPLY_TO,
        "references": REFERENCES,
    }
    | dict.fromkeys(["auto-submitted", "x-autoreply", "x-autorespond", "x-qq-auto-reply"], AUTOMATIC)
    | dict.fromkeys((_STANDARD + _MAIL_PROGRAMS + _BULK_SENDERS).split(), HABIT)
)
# Of one kind, so that no flood of them can crowd out another.
MAX_REPEATS: Final = 6
MAX_HABITS: Final = MAX_HEADERS - HABIT * MAX_REPEATS


@step
def forget_headers(space: Workspace) -> None:
    space.header_count = space.is_senders = 0
    for kind in range(HEADER_KINDS):
        space.counts[kind] = 0


@step
def note_header(space: Workspace, name: int, line: int, colon: int, end: int) -> None:
    """Take the message's headers in order. Received lines count only below a header of the sender's.

    A server writes its Received line at the very top, so such a line was there before the message
    reached the site. Of a line higher up, one copy of a message cannot tell.
    """
    kind = look_up(KINDS, name)
    space.is_senders |= kind >= FROM
    kind = DELIVERY if kind == RECEIVED and not space.is_senders else kind
    if kind != MISSING and space.counts[kind] < (MAX_HABITS if kind == HABIT else MAX_REPEATS):
        if space.counts[kind] == 0:
            space.firsts[kind] = space.header_count
        header = space.headers[space.header_count]
        header.kind, header.line, header.colon, header.end = kind, line, colon, end
        space.header_count += 1
        space.counts[kind] += 1


@step
def value_at(space: Workspace, data: Span, index: int) -> Span:
    header = space.headers[index]
    return data[skip_space(data[: header.end], header.colon + 1) : header.end]


@step
def first_value(space: Workspace, data: Span, kind: int) -> Span:
    return value_at(space, data, space.firsts[kind]) if space.counts[kind] else data[:0]
