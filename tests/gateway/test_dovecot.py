"""What a user does over IMAP, and what Dovecot then teaches."""

import itertools
import re
import socket

import pytest

from bayesgate.sources import folder_names
from tests.gateway.mail_site import novel
from tests.gateway.servers.dovecot import dovecot
from tests.gateway.servers.running import deployed
from tests.harness import FEEDBACK_TOKEN

FLAG = b"X-Spam-Flag: YES\r\n"
_numbers = itertools.count()


@pytest.fixture(scope="module")
def imap_server(request, shared_site):
    release, script = request.param
    port = {":8000": f":{shared_site.port}"} if script == "report" else {"783": shared_site.spamd_port}
    domain = {"\ndomain=\n": "\ndomain=site.example\n"}
    with dovecot(release, script, port | domain, FEEDBACK_TOKEN) as running:
        yield running


SETUPS = [("2.3", "report"), ("2.4", "report"), ("2.3", "report-by-spamc")]


def on(count):
    def mark(test):
        setups = pytest.mark.parametrize("imap_server", SETUPS[:count], indirect=True, ids="-".join)
        return pytest.mark.slow(setups(test))

    return mark


class User:
    def __init__(self, site, server):
        self.site, self.server, self.login = site, server, f"user+{next(_numbers)}"

    def receive(self, message):
        self.server.deliver(self.login, message)
        return self

    def move(self, *folders):
        with self.server.session(self.login) as imap:
            for source, target in itertools.pairwise(map(_spelled, folders)):
                imap.create(target)
                assert imap.select(source) == ("OK", [b"1"])
                assert imap.xatom("MOVE", "1", target)[0] == "OK"
        return self

    def upload(self, folder, message):
        with self.server.session(self.login) as imap:
            imap.create(_spelled(folder))
            assert imap.append(_spelled(folder), None, None, message)[0] == "OK"
        return self

    def taught(self):
        """The labels of the reports that were not taken back."""
        reports = self.site.reports_of(f"{self.login}@site.example")
        return [label for label, status in reports if status != "forgotten"]


def _spelled(folder):
    def in_utf7(run):
        return "&" + run[0].encode("utf-7").decode()[1:].replace("/", ",")

    return '"' + re.sub(r"[^ -~]+", in_utf7, folder) + '"'


@pytest.fixture
def user(site, imap_server):
    return lambda: User(site, imap_server)


@on(3)
def test_a_move_to_junk_and_back_is_two_reports_by_that_users_address(user):
    mover = user().receive(novel())
    assert mover.move("INBOX", "Junk").taught() == ["spam"]
    assert mover.move("Junk", "INBOX").taught() == ["spam", "ham"]


@on(2)
def test_junk_is_known_by_its_name_or_its_special_use(user):
    for junk in ("spam", "Junk E-mail", "垃圾邮件", "INBOX.Spam", "Unwanted"):
        assert user().receive(novel()).move("INBOX", junk, "Invoices").taught() == ["spam", "ham"], junk


@on(2)
def test_neither_delivery_to_junk_nor_deleting_or_refiling_it_teaches(user):
    deleter = user()
    trash = ("Trash", "Discarded", "Deleted Items", "已删除", "废件箱", "废纸篓", "回收站", "已刪除的郵件")
    for folder in (*trash, "Bin.2026", "Spam", "Old spam"):
        assert deleter.receive(FLAG + novel()).move("Junk", folder).taught() == [], folder


@on(2)
def test_ordinary_filing_teaches_nothing(user):
    filer = user().receive(novel()).move("INBOX", "Work.Bulk", "Spam reports", "Trash", "INBOX")
    assert filer.upload("Sent", novel()).upload("INBOX", novel()).taught() == []


@on(2)
def test_a_rescue_by_way_of_trash_is_good_mail(user):
    assert user().receive(novel()).move("INBOX", "Junk", "Trash", "INBOX").taught() == ["ham"]
    assert user().receive(FLAG + novel()).move("Junk", "回收站", "INBOX").taught() == ["ham"]
    assert user().receive(FLAG + novel()).move("Junk", "Not Spam").taught() == ["ham"]


@on(3)
def test_a_move_by_uploading_teaches_too(user):
    message = novel()
    uploader = user().upload("Junk E-mail", message)
    assert uploader.taught() == ["spam"]
    assert "spam" not in uploader.upload("INBOX", message).taught()
    assert user().upload("INBOX", FLAG + novel()).taught() == ["ham"]


@pytest.mark.slow
@pytest.mark.parametrize("release", ["2.3", "2.4"])
def test_mail_is_moved_while_the_service_is_down(release):
    with socket.socket() as nobody_listens:
        nobody_listens.bind(("127.0.0.1", 0))
        port = {":8000": f":{nobody_listens.getsockname()[1]}"}
        with dovecot(release, "report", port, FEEDBACK_TOKEN) as server:
            User(None, server).receive(novel()).move("INBOX", "Junk", "INBOX", "Invoices")


@pytest.mark.parametrize("role", ["JUNK", "TRASH", "HAM"])
def test_the_sieve_script_has_the_folder_names_that_training_has(role):
    lines = re.findall(
        rf'(?m)^set "{role.lower()}" "(?:\$\{{\w+\}})?(.*)";', deployed("dovecot/report.sieve")
    )
    assert "".join(lines) == "|".join(["", *getattr(folder_names, role), ""])
