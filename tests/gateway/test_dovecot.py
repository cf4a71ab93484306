"""What a user does over IMAP, and what Dovecot then teaches."""

import itertools
import re
import socket

import pytest

from bayesgate.sources import folder_names
from tests.gateway.mail_site import novel
from tests.gateway.servers.dovecot import dovecot, dovecot_for
from tests.gateway.servers.running import deployed
from tests.harness import FEEDBACK_TOKEN

FLAG = b"X-Spam-Flag: YES\r\n"
_numbers = itertools.count()


@pytest.fixture(scope="module")
def imap_server(request, shared_site):
    with dovecot_for(shared_site, *request.param) as running:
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
        assert user().receive(novel()).move("INBOX", junk, "INBOX").taught() == ["spam", "ham"], junk


@on(2)
def test_neither_delivery_to_junk_nor_deleting_or_refiling_it_teaches(user):
    deleter = user()
    trash = ("Trash", "Discarded", "Deleted Items", "已删除", "废件箱", "废纸篓", "回收站", "已刪除的郵件")
    for folder in (*trash, "Bin.2026", "Spam", "Old spam"):
        assert deleter.receive(FLAG + novel()).move("Unwanted", folder).taught() == [], folder


@on(2)
def test_a_move_out_of_junk_reports_good_mail_only_if_the_target_is_known_to_hold_good_mail(user):
    mover = user()
    for folder in (
        "Itens Eliminados",
        "Удалённые",
        "Pourriels",
        "广告邮件",
        "垃圾箱",
        "Roskakori",
        "Archive.Spam",
    ):
        assert mover.receive(FLAG + novel()).move("Unwanted", folder).taught() == [], folder
    for folder in ("INBOX", "Kept", "Archives.2026", "归档", "Not Spam"):
        assert user().receive(FLAG + novel()).move("Unwanted", folder).taught() == ["ham"], folder
    assert user().receive(FLAG + novel()).move("Unwanted", "Invoices", "INBOX").taught() == ["ham"]


@pytest.mark.slow
@pytest.mark.parametrize("release", ["2.3", "2.4"])
def test_a_special_use_counts_for_more_than_a_name(site, release):
    uses = {"垃圾箱": "Trash", "垃圾邮件": "Trash", "Bulk": "Archive", "Archive": "Junk"}
    with dovecot_for(site, release, uses=uses | {"Both": "Junk \\Trash"}) as server:
        assert User(site, server).receive(novel()).move("INBOX", "Both").taught() == []
        assert (
            User(site, server).receive(novel()).move("INBOX", "垃圾箱", "垃圾邮件", "Bulk", "INBOX").taught()
            == []
        )
        assert User(site, server).receive(novel()).move("INBOX", "Archive", "Bulk").taught() == [
            "spam",
            "ham",
        ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "driver"), [("2.3", "maildir"), ("2.4", "maildir"), ("2.3", "sdbox"), ("2.4", "sdbox")]
)
@pytest.mark.parametrize(
    ("namespace", "uses", "junk"),
    [
        ("", {"垃圾邮件": "Junk"}, "垃圾邮件"),
        ("", {}, "Junk"),
        ("separator = /", {}, "Junk"),
        ("", {"Spam": "Flagged"}, "Spam"),
        ("", {"垃圾邮件": "Flagged"}, "垃圾邮件"),
        ("prefix = INBOX.\nseparator = .", {"Junk E-mail": "Flagged"}, "INBOX.Junk E-mail"),
        ("prefix = INBOX.\nseparator = .", {"Unwanted": "Junk"}, "INBOX.Unwanted"),
        ("prefix = INBOX.\nseparator = .", {}, "INBOX.Junk"),
        ("prefix = INBOX/\nseparator = /", {}, "INBOX/Junk"),
    ],
)
def test_spam_is_filed_in_the_one_junk_folder_whatever_it_is_called(
    site, release, driver, namespace, uses, junk
):
    with dovecot_for(site, release, uses=uses, namespace=namespace, driver=driver) as server:
        login = User(site, server).receive(FLAG + novel()).receive(FLAG + novel()).receive(novel()).login
        with server.session(login) as imap:
            assert len(imap.list()[1]) == 2
            assert [imap.select(_spelled(folder))[1] for folder in (junk, "INBOX")] == [[b"2"], [b"1"]]


@pytest.mark.slow
@pytest.mark.parametrize("release", ["2.3", "2.4"])
def test_a_junk_folder_that_delivery_makes_is_shown_by_mail_programs(site, release):
    as_on_debian = "mailbox Junk {\nspecial_use = \\Junk\n}"
    with dovecot_for(site, release, uses={}, namespace=as_on_debian) as server:
        login = User(site, server).receive(FLAG + novel()).login
        with server.session(login) as imap:
            assert imap.lsub()[1] == [b'(\\Junk) "." Junk']


@on(2)
def test_ordinary_filing_teaches_nothing(user):
    filer = user().receive(novel()).move("INBOX", "Work.Bulk", "Spam reports", "Trash", "INBOX")
    assert filer.upload("Sent", novel()).upload("INBOX", novel()).taught() == []


@on(2)
def test_a_rescue_by_way_of_trash_is_good_mail(user):
    assert user().receive(novel()).move("INBOX", "Junk", "Trash", "INBOX").taught() == ["ham"]
    assert user().receive(FLAG + novel()).move("Unwanted", "回收站", "INBOX").taught() == ["ham"]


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


@pytest.mark.parametrize("role", ["JUNK", "HAM"])
def test_the_sieve_script_has_the_folder_names_that_training_has(role):
    lines = re.findall(
        rf'(?m)^set "{role.lower()}" "(?:\$\{{\w+\}})?(.*)";', deployed("dovecot/report.sieve")
    )
    assert "".join(lines) == "|".join(["", *getattr(folder_names, role), ""])
