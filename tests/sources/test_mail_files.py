import gzip
import os
import random

import pytest

from bayesgate.sources import files, mbox
from bayesgate.sources.items import LeftOut, MailFile, Unreadable
from tests.sources.mail_on_disk import MBOX, envelope, found, message, names, put


@pytest.mark.parametrize(
    "saved",
    [
        MBOX,
        MBOX.replace(b"\n", b"\r\n"),
        MBOX.replace(b"\n", b"\r"),
        gzip.compress(MBOX),
        b"\xef\xbb\xbf\n" + MBOX,
        MBOX.replace(b"\n\nFrom ", b"\nFrom "),
    ],
    ids=["lf", "crlf", "cr", "gzip", "bom", "no-blank-lines"],
)
def test_an_mbox_in_a_folder_gives_each_message(tmp_path, saved):
    put(tmp_path, {"2024/box": saved})
    items = found(tmp_path)
    assert names(tmp_path, items) == ["2024/box:1", "2024/box:2", "2024/box:3"]
    assert [item.raw.split() for item in items] == [(envelope(n) + message(n)).split() for n in range(3)]


@pytest.mark.parametrize(
    "line",
    [
        b"From - Tue Feb 13 09:01:02 2024",
        b"From 17893@xxx Tue Feb 13 09:01:02 +0000 2024",
        b"From ann at example.org  Tue Feb  6 09:01:02 2024",
        b"From ann@example.org Tue, 13 Feb 2024 09:01:02 +0000",
        b"From MAILER-DAEMON",
        "From voilà@example.org".encode(),
        b"From ",
    ],
)
def test_each_programs_envelope_separates(tmp_path, line):
    put(tmp_path, {"box": (line + b"\n" + message(1)) * 2})
    assert len(found(tmp_path)) == 2


@pytest.mark.parametrize("space", [b"\xc2\xa0", b"\xa0", b"\xe2\x80\xaf"])
@pytest.mark.parametrize("kept", [b"From ", b"From"])
@pytest.mark.parametrize("odd", [[True], [False, True], [True, True, False]])
def test_non_breaking_spaces_in_an_envelope_are_spaces(tmp_path, space, kept, odd):
    spaced = kept + envelope(1).removeprefix(kept).replace(b" ", space)
    text = message(1, b"10" + space + b"km")
    put(tmp_path, {"box": b"".join((spaced if each else envelope(1)) + text for each in odd)})
    assert [item.raw for item in found(tmp_path)] == [envelope(1) + text] * len(odd)


def test_from_in_a_body_does_not_separate_and_is_unescaped(tmp_path):
    body = b"From 10:00 on 3 May 2024\nPlace: here\n\nFrom me\nTo: you\n\n>From now on\n>>From then\n"
    put(tmp_path, {"one": envelope(1) + message(1, body)})
    (only,) = found(tmp_path)
    assert only.name == str(tmp_path / "one")
    assert only.raw == envelope(1) + message(1, body.replace(b">From", b"From"))


def test_an_mbox_splits_alike_wherever_its_blocks_end():
    chance = random.Random(1)
    messages = [envelope(n) + message(n, b"line\n" * chance.randrange(600)) for n in range(40)]
    data, limit = b"".join(messages), 1500
    for size in (61, 100, 777, 1024, 5000):
        head, *blocks = (data[at : at + size] for at in range(0, len(data), size))
        assert list(mbox.split(head, blocks, limit)) == [
            each if len(each) <= limit else None for each in messages
        ]


MAILDIR = {
    "cur/1:2,S": message(1),
    "cur/2:2,ST": message(2),
    "new/3": message(3),
    "tmp/4": message(4),
    "dovecot.index.cache": b"\0\0",
    "dovecot-uidlist": b"3 V1",
    "subscriptions": b"Junk",
    ".Work/cur/5": message(5),
    ".Work/tmp/6": message(6),
    ".Work/maildirfolder": b"",
    ".Junk/cur/7": message(7),
    ".INBOX.Spam/new/8": message(8),
    ".&V4NXPpCuTvY-/cur/9": message(9),
    ".Trash/cur/10": message(10),
}


def test_a_maildir_of_ham_leaves_out_junk_and_deleted_mail(tmp_path):
    put(tmp_path, MAILDIR)
    items = found(tmp_path, is_spam=False)
    assert names(tmp_path, items) == [".Work/cur/5", "cur/1:2,S", "new/3"]
    assert names(tmp_path, items, LeftOut) == [
        ".&V4NXPpCuTvY-",
        ".INBOX.Spam",
        ".Junk",
        ".Trash",
        "cur/2:2,ST",
    ]
    assert names(tmp_path, items, Unreadable) == []


def test_scoring_reads_every_folder_of_a_maildir(tmp_path):
    put(tmp_path, MAILDIR)
    assert len(names(tmp_path, found(tmp_path))) == 8


def test_a_folder_that_is_given_is_read_whatever_its_name(tmp_path):
    put(tmp_path, MAILDIR)
    assert names(tmp_path, found(tmp_path / ".Trash", is_spam=False)) == [".Trash/cur/10"]


def test_a_path_given_under_the_other_label_is_not_read_twice(tmp_path):
    put(tmp_path, {"good": message(1), "bad/2": message(2), "worse": MBOX})
    items = found(tmp_path, is_spam=False, elsewhere=[str(tmp_path / "bad"), str(tmp_path / "worse")])
    assert [item.name for item in items] == [str(tmp_path / "good")]


@pytest.mark.parametrize("header", [b"X-Mozilla-Status: 0009\n", b"X-Gmail-Labels: Unread,Spam\n"])
def test_what_the_mail_program_marked_in_an_mbox_is_not_ham(tmp_path, header):
    put(tmp_path, {"Inbox": MBOX + envelope(4) + header + message(4), "Inbox.msf": b"index", "Junk": MBOX})
    items = found(tmp_path, is_spam=False)
    assert names(tmp_path, items, LeftOut) == ["Inbox:4", "Junk"]
    assert len(items) == 5


def test_an_apple_message_loses_its_wrapping(tmp_path):
    put(tmp_path, {"1.emlx": b"%d   \n%s<plist/>" % (len(message(1)), message(1))})
    assert found(tmp_path)[0].raw == message(1)


def test_each_file_that_fails_is_named_with_its_cause(tmp_path):
    put(
        tmp_path,
        {
            "bomb.gz": gzip.compress(b"a" * (files.MAX_MESSAGE_BYTES + 1), 1),
            "cut.gz": gzip.compress(MBOX)[:-20],
            "empty": b"\n",
            "good": message(1),
            "photo": b"\x89PNG\r\n\x1a\n\0\0\0",
            "rows.csv": b"spam,hello",
        },
    )
    (tmp_path / "gone").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    items = found(tmp_path)
    causes = {os.path.basename(item.name): item.reason for item in items if type(item) is Unreadable}
    expected = {
        "bomb.gz": "larger than 50 MB",
        "cut.gz": "ended before",
        "empty": "empty",
        "gone": "no such file",
        "photo": "binary",
        "pipe": "not a regular file",
        "rows.csv": "--csv",
    }
    assert names(tmp_path, items) == ["good"]
    assert causes.keys() == expected.keys()
    assert all(expected[name] in causes[name] for name in expected), causes


def test_closed_standard_input_is_named(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    assert list(files.messages_in([MailFile("-", None)])) == [Unreadable("-", "standard input is closed")]
