"""`postfix/attach` on a Postfix that has other filters."""

import re

import pytest

from benchmarks.processes import free_port
from tests.gateway.mail_site import SPAM, ham
from tests.gateway.servers.postfix import configure, opendkim, postfix, run_attach

pytestmark = pytest.mark.slow


def test_attaching_keeps_the_dkim_signer(site):
    with opendkim() as settings, postfix(settings, attach=site.milter_port) as mta:
        arrived = mta.deliver(ham("", "Date: Thu, 1 Jan 2026 00:00:00 +0000"))
    assert "d=site.example" in arrived["DKIM-Signature"]
    assert len(arrived.get_all("X-Spam-Status")) == 1


def test_mail_that_a_content_filter_hands_back_is_not_scored_again(site, classified):
    port = free_port()
    # A filter that changes nothing. Postfix takes a greeting with its own name for a loop.
    settings = f"content_filter = smtp:[127.0.0.1]:{port}\n"
    back = f"127.0.0.1:{port} inet n - n - - smtpd -o content_filter= -o myhostname=back.site.example\n"
    with postfix(settings, site.milter_port, back) as mta:
        arrived = mta.deliver(SPAM)
        assert (arrived.get_all("X-Spam-Flag"), "back.site.example" in arrived["Received"]) == (["YES"], True)
        assert mta.deliver(SPAM, user="me")["X-Spam-Flag"] is None
    assert [envelope.user for _, envelope in classified] == ["", "me"]


def test_only_a_return_port_is_left_out_and_it_keeps_its_milters(tmp_path):
    earlier = "inet:127.0.0.1:8891, { inet:127.0.0.1:785, protocol=6 }"
    services = """\
smtp inet n - n - - smtpd -o content_filter=smtp:[127.0.0.1]:10024
submission inet n - n - - smtpd -o content_filter=
465 inet n - n - - smtpd -o smtpd_milters=inet:127.0.0.1:8891
127.0.0.1:10025 inet n - n - - smtpd
127.0.0.1:10027 inet n - n - - smtpd -o receive_override_options=no_header_body_checks,no_milters
127.0.0.1:10587 inet n - n - - smtpd -o milter_macro_daemon_name=ORIGINATING
"""
    configure(tmp_path, f"smtpd_milters = {earlier}\n", services)
    printed = run_attach(tmp_path).stdout
    assert "465/inet has smtpd_milters of its own" in printed
    assert [line.split()[0] for line in printed.splitlines() if "no_milters" in line] == [
        "127.0.0.1:10025/inet"
    ]
    assert "smtpd_milters_without_bayesgate = inet:127.0.0.1:8891\n" in (tmp_path / "etc/main.cf").read_text()


@pytest.mark.parametrize(
    ("settings", "services"),
    [
        ("smtpd_proxy_filter = 127.0.0.1:10024\n", ""),
        ("", "smtp inet n - n - - smtpd\n  -o smtpd_proxy_filter=127.0.0.1:10024\n"),
    ],
)
def test_under_a_proxy_filter_nothing_is_changed(tmp_path, settings, services):
    configure(tmp_path, settings, services)
    before = [path.read_text() for path in sorted(tmp_path.glob("etc/*"))]
    done = run_attach(tmp_path)
    assert (done.returncode, "smtpd_proxy_filter" in done.stderr) == (1, True)
    assert [path.read_text() for path in sorted(tmp_path.glob("etc/*"))] == before


@pytest.mark.parametrize(
    "earlier",
    [
        "inet:127.0.0.1:785",
        "inet:localhost:785",
        "{inet:127.0.0.1:785, default_action=tempfail}",
        "{ inet:127.0.0.1:785, { default_action = accept } }",
        "inet:127.0.0.1:785 inet:localhost:785",
        "inet:[127.0.0.1]:785",
        "local:bayesgate/milter.sock",
        "unix:/bayesgate/milter.sock",
        "unix:QUEUE/bayesgate/milter.sock",
    ],
)
def test_an_earlier_attachment_is_replaced(tmp_path, earlier):
    others = "inet:127.0.0.1:7850, { unix:/run/bayesgate/dkim.sock, default_action=accept }"
    configure(tmp_path, f"smtpd_milters = {others} {earlier}\n".replace("QUEUE", f"{tmp_path}/queue"))
    printed = run_attach(tmp_path).stdout
    assert printed.startswith(f"smtpd_milters = {others}, {{ inet:127.0.0.1:785, protocol=6,")
    assert run_attach(tmp_path).stdout == printed


def test_a_filter_that_a_lookup_table_names_has_a_return_port_too(tmp_path):
    settings = "smtpd_sender_restrictions = check_sender_access static:{FILTER smtp:[127.0.0.1]:10024}\n"
    services = "".join(f"{port} inet n - n - - smtpd -o content_filter=\n" for port in ("[::1]:10025", 2525))
    configure(tmp_path, settings, services)
    assert re.findall(r"(\S+) takes mail back", run_attach(tmp_path).stdout) == ["[::1]:10025/inet"]


def test_where_milters_run_only_after_the_filter_nothing_is_changed(tmp_path):
    settings = "content_filter = smtp:[127.0.0.1]:10024\nreceive_override_options = no_milters\n"
    back = "127.0.0.1:10025 inet n - n - - smtpd -o content_filter= -o receive_override_options=\n"
    configure(tmp_path, settings, back)
    before = [path.read_text() for path in sorted(tmp_path.glob("etc/*"))]
    done = run_attach(tmp_path)
    assert (done.returncode, "no_milters" in done.stderr) == (1, True)
    assert [path.read_text() for path in sorted(tmp_path.glob("etc/*"))] == before


def test_another_milter_with_our_options_stays_and_is_named(tmp_path):
    configure(tmp_path)
    signer = run_attach(tmp_path, "inet:127.0.0.1:8891").stdout.strip()
    warning, *_, setting = run_attach(tmp_path).stdout.splitlines()
    assert setting.startswith(f"{signer}, {{ inet:127.0.0.1:785,")
    assert warning.startswith("inet:127.0.0.1:8891 ")


@pytest.mark.parametrize(
    ("settings", "arguments", "cause"),
    [
        ("bg = inet:127.0.0.1:785\nsmtpd_milters = $bg\n", (), "variable"),
        ("smtpd_milters = { inet:127.0.0.1:785, protocol=6, inet:127.0.0.1:8891\n", (), "braces"),
        ("smtpd_milters = inet:127.0.0.1:785 }, { inet:127.0.0.1:8891\n", (), "braces"),
        ("", ("127.0.0.1:785",), "Usage"),
        ("", ("inet:127.0.0.1:78500",), "Usage"),
    ],
)
def test_a_wrong_address_or_an_unclear_list_changes_nothing(tmp_path, settings, arguments, cause):
    configure(tmp_path, settings)
    before = (tmp_path / "etc/main.cf").read_text()
    done = run_attach(tmp_path, *arguments)
    assert (done.returncode != 0, cause in done.stderr) == (True, True)
    assert (tmp_path / "etc/main.cf").read_text() == before


def test_a_table_of_milters_by_client_is_named(tmp_path):
    configure(tmp_path, "smtpd_milter_maps = inline:{ 192.0.2.1=DISABLE }\n")
    assert "has smtpd_milter_maps" in run_attach(tmp_path).stdout


def test_an_entrance_without_milters_is_named(tmp_path):
    configure(tmp_path, "", "smtp inet n - n - - smtpd -o receive_override_options=no_milters\n")
    assert "smtp/inet has no_milters" in run_attach(tmp_path).stdout
