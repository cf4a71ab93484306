"""Mail for the console to show."""

from tests.service.sample_mail import deliver, message, teach

ANN, BO, VENDOR = "ann@site.example", "bo@site.example", "billing@vendor.example"


def mail(subject, number, *headers, sender=VENDOR, label="spam", text=None):
    lines = [
        *headers,
        f"From: Billing <{sender}>",
        f"Subject: {subject}",
        f"Message-ID: <{number}@vendor.example>",
    ]
    return "\n".join([*lines, "", text or message(label, number)]).encode()


def begin_filtering(server):
    teach(server, range(8))
    server.call("PATCH", "/admin/policy", threshold=0.7)


def send_as(server, login, raw, *recipients):
    """Outgoing mail, as a gateway passes it on."""
    headers = [("User", login), ("From", f"{login}@site.example"), *(("Rcpt", each) for each in recipients)]
    server.relay.post("/checkv2", headers=headers, content=raw).raise_for_status()
    server.flush()


def deliver_usual_mail(server, numbers):
    """One in three is spam. It is all for Cy, so that a search for Ann or Bo finds none of it."""
    for number in numbers:
        label, subject = ("ham", "Minutes") if number % 3 else ("spam", "Bonus")
        raw = mail(f"{subject} {number}", number, sender=f"{label}{number % 7}@usual.example", label=label)
        deliver(server, raw, "cy@site.example")
