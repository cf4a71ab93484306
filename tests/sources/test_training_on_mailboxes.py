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
