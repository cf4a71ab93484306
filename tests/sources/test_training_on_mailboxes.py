import json
import os
import subprocess
from pathlib import Path

import pytest

from bayesgate.sources.items import Unreadable
from tests.gateway.servers.running import NOBODY, new_home
from tests.harness import require_program, run_cli
from tests.sources.mail_on_disk import found, message, put

CASES = Path(__file__).parents[1] / "mail/reported_cases"


def train(store, *arguments):
    return json.loads(run_cli("train", *arguments, "--store", store, "--json", "--activate").stdout)


def test_spam_and_ham_take_what_a_glob_gives(tmp_path):
    users = [tmp_path / f"user{number}" for number in range(30)]
    for number, user in enumerate(users):
        put(user, {"cur/1": message(number), ".Junk/cur/1": message(100 + number)})
    expanded = train(tmp_path / "a", "--ham", *users, "--spam", *(user / ".Junk" for user in users))
    quoted = train(tmp_path / "b", f"--ham={tmp_path}/user*", "--spam", tmp_path / "user*/.Junk")
    assert expanded["trained"] == quoted["trained"] == {"spam": 30, "ham": 30}
    assert expanded["sources"][-1] == "and 11 more"


def test_training_lists_the_folders_that_it_took(tmp_path):
    taken = ("cur/1:2,S", ".&X1JoYw-/cur/1", ".Roskakori\x1b/cur/1", "Work.mbox/0A1/Data/Messages/1.eml")
    left_out = (f"{name}/1" for name in ("已刪除項目", "垃圾電郵", ".Gel&APY-scht/cur", "垃圾箱", "广告邮件"))
    put(tmp_path / "ann/Maildir", {name: message(number) for number, name in enumerate([*taken, *left_out])})
    put(tmp_path / "bob/Maildir", {"cur/1": message(20)})
    mbox = b"".join(
        b"From a@b.example Thu Jan  1 00:00:00 2026\n%s\n" % message(number) for number in (30, 31)
    )
    put(tmp_path / "spam", {"Caught": mbox, "草稿夹/1": message(32)})
    given = ("--ham", tmp_path / "ann", tmp_path / "bob", "--spam", tmp_path / "spam")
    assert train(tmp_path / "store", *given)["folders"] == {
        "spam": {"Caught": 2},
        "ham": {"Maildir": 2, "归档": 1, "Roskakori\x1b": 1, "Work.mbox": 1},
    }
    printed = run_cli("train", *given, "--store", tmp_path / "store").stdout
    assert "Folders read as ham: Maildir (2), Roskakori\\x1b (1), Work.mbox (1), 归档 (1).\n" in printed


def test_training_learns_what_is_inside_a_wrapper_and_scoring_reads_the_wrapper(tmp_path):
    put(tmp_path, {"good": message(1)})
    copies = [CASES / f"{name}.eml" for name in ("filter-report-wrapper", "reported-as-attachment")]
    original = CASES / "filter-report-wrapper.clean.eml"
    trained = train(tmp_path / "store", "--spam", *copies, original, "--ham", tmp_path / "good")
    assert (trained["trained"]["spam"], trained["input"]["repeats"]) == (1, 2)
    scored = run_cli("score", copies[1], original, "--store", tmp_path / "store", "--json").stdout
    forward, plain = (json.loads(line)["log_odds"] for line in scored.splitlines())
    assert forward != plain


@pytest.mark.slow
def test_what_dovecot_writes_is_read_or_its_export_is():
    """doveadm works on the files alone: no server is started."""
    raw = message(1, b"a line of text\n" * 20_000)
    with new_home() as home:
        mail = home / "mail"
        (home / "conf").write_text(
            f"base_dir = {mail}\nssl = no\nstats_writer_socket_path =\nmail_plugins = zlib\n"
        )
        environment = {"USER": "nobody", "HOME": mail, "DOVECOT_HOSTDOMAIN": "a.example", "PATH": os.defpath}

        def doveadm(location, *arguments):
            command = [require_program("doveadm"), "-c", home / "conf", "-o", f"mail_location={location}"]
            options = {"env": environment, "user": NOBODY, "group": NOBODY, "cwd": mail, "timeout": 60}
            subprocess.run([*command, *arguments], input=raw, check=True, **options)

        for method in ("gz", "bz2", "lz4", "zstd"):
            doveadm(f"maildir:{mail}/{method}", "-o", f"plugin/zlib_save={method}", "save")
            [item] = found(mail / method)
            assert item.raw == raw
            assert os.path.getsize(item.name) < len(raw) / 10
        for kind in ("sdbox", "mdbox"):
            doveadm(f"{kind}:{mail}/{kind}", "save")
            [refusal] = found(mail / kind)
            assert type(refusal) is Unreadable
            assert "`doveadm backup -u USER maildir:FOLDER:LAYOUT=fs`" in refusal.reason
            doveadm(f"{kind}:{mail}/{kind}", "backup", f"maildir:{mail}/from-{kind}:LAYOUT=fs")
            assert [item.raw for item in found(mail / f"from-{kind}")] == [raw]
