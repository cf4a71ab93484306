"""Mail as servers and mail programs leave it on disk."""

import bz2
import gzip
import lzma
import random
from itertools import chain

import lz4.block
import lz4.frame
import pytest
import pyzstd

from bayesgate.sources import files
from bayesgate.sources.batches import in_batches
from bayesgate.sources.folders import Walk
from bayesgate.sources.inputs import Inputs
from bayesgate.sources.items import LeftOut, MailFile, Unreadable
from bayesgate.training.spool import readings_of
from tests.sources.mail_on_disk import MBOX, envelope, found, message, names, put


def dovecot_lz4(data, size=64):
    chunks = [lz4.block.compress(data[at : at + size], store_size=False) for at in range(0, len(data), size)]
    return b"Dovecot-LZ4\r*\x9b\xc5" + size.to_bytes(4) + b"".join(len(c).to_bytes(4) + c for c in chunks)


COMPRESSORS = [
    gzip.compress,
    bz2.compress,
    lzma.compress,
    pyzstd.compress,
    lz4.frame.compress,
    dovecot_lz4,
]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compressed_mail_is_read_and_damage_is_named(tmp_path, compress):
    raw = message(1, bytes(range(33, 127)) * 3)
    packed = compress(raw)
    put(tmp_path, {"cur/1:2,S": packed, "cur/2": packed[:-9], "cur/3": packed[:18] + b"\xff" * 99})
    put(tmp_path, {"old": compress(MBOX)})
    items = found(tmp_path)
    assert names(tmp_path, items) == ["cur/1:2,S", "old:1", "old:2", "old:3"]
    assert names(tmp_path, items, Unreadable) == ["cur/2", "cur/3"]
    assert items[0].raw == raw


@pytest.mark.parametrize("padding", [0, 30_000, 600_000])
@pytest.mark.parametrize(("name", "save"), [("x.eml", bytes), ("x.eml.gz", gzip.compress)])
def test_an_mbox_named_as_a_message_is_split_whatever_its_size(tmp_path, name, save, padding):
    body = random.Random(0).randbytes(padding).hex().encode()
    put(tmp_path, {name: save(envelope(3) + message(3, body) + MBOX), "y.eml": message(1, MBOX)})
    items = chain.from_iterable(in_batches(Walk(None).given(str(tmp_path))))
    assert names(tmp_path, items) == [f"{name}:{number}" for number in range(1, 5)] + ["y.eml"]


def test_joined_zstd_frames_are_one_file(tmp_path):
    put(tmp_path, {"box.zst": pyzstd.compress(MBOX) * 2})
    assert len(names(tmp_path, found(tmp_path))) == 6


def test_a_small_file_cannot_expand_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_MESSAGE_BYTES", 200_000)
    put(tmp_path, {"box": pyzstd.compress(envelope(1) + message(1, b"a" * 5_000_000))})
    assert "expands to more than" in found(tmp_path)[-1].reason


@pytest.mark.parametrize(
    "head", [b"2 M1e C6956f2a1\n\x01\x02N 00000000000000A3\n", b"CRYPTED\x03\x07\x02\0\0"]
)
def test_dbox_and_encrypted_mail_is_refused_with_the_command_that_exports_it(tmp_path, head):
    put(tmp_path, {"u.1": head + message(1)})
    assert "doveadm" in found(tmp_path)[0].reason


@pytest.mark.parametrize(
    "name",
    [
        "INBOX.Junk",
        "Bulk",
        "Junk_E-mail.mbox.gz",
        "废件箱",
        "E\u0301le\u0301ments supprime\u0301s",
        "&XfJSKpZkdoSQ9U72-",
    ],
)
def test_an_mbox_named_for_junk_or_trash_is_not_ham(tmp_path, name):
    put(tmp_path, {name: MBOX, "Junkyard": MBOX, "spam.eml": message(1)})
    items = found(tmp_path, is_spam=False)
    assert names(tmp_path, items, LeftOut) == [name]
    assert len(names(tmp_path, items)) == 4


def takeout(*labels):
    top = b"X-GM-THRID: 1\r\nX-Gmail-Labels: %s\r\n"
    return b"".join(envelope(n) + top % label.encode() + message(n) for n, label in enumerate(labels))


def test_takeout_labels_are_read_in_any_language(tmp_path):
    good = ["Inbox,Opened", '"Tips,Spam,Eggs",Inbox', "Spam research", "=?UTF-8?B?5bey5Y+R6YCB?="]
    bad = ["垃圾邮件", "=?UTF-8?B?5Z6D5Zy+6YKu5Lu2?=", "=?UTF-8?Q?Spam,Cat=C3=A9gorie_:_Promotions?=", "Bin"]
    bad += [
        "=?UTF-8?Q?Cat=C3=A9gorie,Corb?=\r\n =?UTF-8?Q?eille?=",
        "Opened," + "Long label," * 60 + "\r\n Trash",
    ]
    put(tmp_path, {"All mail.mbox": takeout(*good, *bad)})
    items = found(tmp_path, is_spam=False)
    assert [item.sent for item in items[:4]] == [False, False, False, True]
    assert [type(item) for item in items[4:]] == [LeftOut] * len(bad)


@pytest.mark.parametrize("is_spam", [True, False])
def test_what_is_marked_as_removed_has_no_label(tmp_path, is_spam):
    marks = [b"X-Mozilla-Status: 0009\n", b"X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000\n"]
    marks += [b"X-Status: AD\n", b"X-Mozilla-Status: 0001\nX-Mozilla-Status: 0009\n"]
    apple = b"%d\n%s<key>flags</key>\n<integer>3</integer>" % (len(message(1)), message(1))
    box = b"".join(envelope(1) + mark + message(1, b"X-Status: D\n") for mark in marks)
    put(tmp_path, {"box": box, "1.emlx": apple, "m/cur/1:2,STa": message(1), "m/cur/2:2,Sa": message(2)})
    assert names(tmp_path, found(tmp_path, is_spam)) == ["box:4", "m/cur/2:2,Sa"]
    assert names(tmp_path, found(tmp_path / "m/cur", is_spam)) == ["m/cur/2:2,Sa"]
    assert len(names(tmp_path, found(tmp_path))) == 7


def test_apple_mails_saved_attachments_are_not_mail(tmp_path):
    kept = {"INBOX.mbox/Data/Messages/1.emlx": message(1), "Work/Attachments/2": message(2)}
    put(tmp_path, kept | {"INBOX.mbox/Data/Attachments/1/2/notes.txt": b"notes"})
    assert names(tmp_path, found(tmp_path, is_spam=False)) == list(kept)


RECEIVED = b"Received: from a by b\nFrom: ann@site.example\nMessage-ID: <1@site.example>\n"


@pytest.mark.parametrize("given", ["", ".Sent", ".Sent/cur", ".Sent/cur/1"])
def test_mail_in_sent_teaches_no_origin(tmp_path, given):
    put(tmp_path, {".Sent/cur/1": RECEIVED + message(1), "cur/2": RECEIVED + message(2)})
    [(sent, _)] = readings_of(found(tmp_path / given, is_spam=False)[0])
    [(received, _)] = readings_of(found(tmp_path / "cur", is_spam=False)[0])
    assert (sent.route, sent.origin) == (b"composed", b"")
    assert received.route == b"received"
    assert b"site.example" in received.origin


def test_a_pattern_does_not_ask_for_a_folder_that_misfits_unless_all_do(tmp_path):
    put(tmp_path, {"a/Inbox": MBOX, "a/Inbox.msf": b"index", "a/Trash": MBOX, "b/Deleted Items": MBOX})

    def opened(*paths):
        items = Inputs(ham=[[str(tmp_path / path) for path in paths]]).items()
        return names(tmp_path, items, MailFile)

    assert opened("a/Inbox", "a/Inbox.msf", "a/Trash") == ["a/Inbox"]
    assert opened("a/Trash", "b/Deleted Items") == ["a/Trash", "b/Deleted Items"]
