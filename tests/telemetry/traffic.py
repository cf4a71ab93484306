"""Send mail through a service, and read what it recorded."""

from prometheus_client.parser import text_string_to_metric_families

from tests.service.sample_mail import message


def mail(label, number=100, *, sender="billing@vendor.example", subject="Hello", message_id=None, headers=""):
    message_id = message_id or f"<{label}{number}@vendor.example>"
    head = f"{headers}From: Billing <{sender}>\nSubject: {subject}\nMessage-ID: {message_id}\n"
    return f"{head}\n{message(label, number)}\n"


def deliver(server, raw, *recipients, **options):
    return server.call(
        "POST", "/score", raw=raw, recipient=list(recipients or ["ann@site.example"]), **options
    )


def report(server, raw, label, reporter="", **options):
    return server.call("POST", "/feedback", raw=raw, label=label, reporter=reporter, **options)


def found(server, **selectors):
    return server.call("GET", "/admin/deliveries", **selectors)["deliveries"]


def figures(server, name):
    """One figure of /admin/stats, for each version where it is not 0."""
    return {row["version"]: row[name] for row in server.call("GET", "/admin/stats")["versions"] if row[name]}


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = [each for family in families for each in family.samples if each.name == f"bayesgate_{name}"]
    return sum(each.value for each in samples if labels.items() <= each.labels.items())
