"""Mail from named senders, to and from the users of a site."""

from bayesgate.senders.envelope import Envelope
from tests.service.sample_mail import deliver, letter, message

ANN, BO = "ann@site.example", "bo@site.example"


def signed(sender, text, *headers, result="pass"):
    """It is proven, or known to be forged, where the site's checker is named."""
    domain = sender.rstrip(">").rpartition("@")[2]
    return letter(sender, text, f"Authentication-Results: mx; dmarc={result} header.from={domain}", *headers)


def good(number):
    return f"{message('ham', number)} {message('ham', number + 500)}"


def sure_spam(number):
    return " ".join(message("spam", number + 500 * each) for each in range(4))


def has_proof(site):
    return bool(site.settings["authserv_id"])


def action(site, raw, recipient=ANN):
    return deliver(site, raw, recipient)["action"]


def added(site, raw, recipient=ANN):
    return deliver(site, raw, recipient).get("history_log_odds", 0)


def send(site, raw, *recipients, user="ann", sender=ANN):
    async def outgoing():
        envelope = Envelope(recipients, sender, user=user, trusted=True)
        return await site.service.score(await site.service.read(raw), "milter", envelope)

    assert site.portal.call(outgoing)["reason"] == "outgoing"
    site.flush()


def write_to(site, *recipients, headers=(), text=None, **who):
    send(site, letter(who.get("sender", ANN), text or good(1), *headers), *recipients, **who)
