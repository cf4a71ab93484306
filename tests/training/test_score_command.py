import json
import os
import subprocess

import pytest

from bayesgate.scoring.classifier import GTUBE
from tests.harness import BAYESGATE, environment, run_cli
from tests.training.made_up_mail import message, write_mbox


def test_workers_give_the_lines_of_one_process_in_the_same_order(site):
    one, three = (
        run_cli("score", site.spam, site.ham, "--store", site.store, "--jobs", n).stdout for n in (1, 3)
    )
    assert one == three
    rows = [line.split("\t") for line in one.splitlines()]
    assert [path for _, _, path in rows] == [
        str(path) for folder in (site.spam, site.ham) for path in sorted(folder.iterdir())
    ]
    assert sum((label == "spam") == ("junk" in path) for label, _, path in rows) > 640


def test_an_unreadable_file_is_named_and_the_rest_are_scored(site, tmp_path):
    write_mbox(tmp_path / "box", range(2), True)
    arguments = ["score", "missing", "box", "-", "--json", "--threshold", 0, "--store", site.store]
    done = run_cli(*arguments, input=message(1, False), cwd=tmp_path, check=False)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["path"], line["label"]) for line in lines] == [
        ("box:1", "spam"),
        ("box:2", "spam"),
        ("-", "spam"),
    ]
    assert "Cannot read missing: No such file" in done.stderr
    assert "3 scored, 1 unreadable" in done.stderr
    assert done.returncode == 1


def test_hostile_file_names_stay_text(site, tmp_path):
    name = os.fsdecode(b"a\x1b[2J\nham\t[red]\xe2\x80\xae\xff")
    (tmp_path / name).write_text(message(1, True))
    (tmp_path / f"{name}2").touch()
    plain, as_json = (
        run_cli("score", ".", "--store", site.store, *more, cwd=tmp_path, check=False)
        for more in ([], ["--json"])
    )
    spelled = r"./a\x1b[2J\nham\t[red]\u202e\udcff"
    assert plain.stdout.split("\t")[2:] == [spelled + "\n"]
    assert f"Cannot read {spelled}2" in plain.stderr
    assert json.loads(as_json.stdout)["path"] == f"./{name}"


@pytest.mark.slow
def test_a_closed_pipe_ends_it_quietly(site):
    command = [BAYESGATE, "score", *[site.ham] * 10, "--json", "--store", site.store]
    with subprocess.Popen(
        command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.slow
def test_a_full_disk_is_named_in_one_line(site):
    with open("/dev/full", "w") as full:
        command = [BAYESGATE, "score", site.ham, "--store", site.store]
        done = subprocess.run(command, env=environment(), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode != 0
    assert done.stderr.startswith("bayesgate: [Errno 28] No space left on device\n")


@pytest.mark.slow
def test_letters_that_the_locale_lacks_are_spelled_out(site, tmp_path):
    (tmp_path / "信").write_text(message(1, True))
    command = [BAYESGATE, "score", "信", "--store", site.store]
    variables = environment() | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, check=True)
    assert done.stdout.endswith(b"\t\\u4fe1\n")


def test_with_no_store_named_the_starter_scores_and_none_is_created(tmp_path, monkeypatch):
    monkeypatch.setattr("bayesgate.paths._CHECKOUT_STORE", tmp_path / "store")
    done = run_cli("score", "-", input="You have won a prize! Click here to claim your money.")
    assert done.stdout.startswith("spam\t") and "this is the starter table" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [[], ["--explain", 2]])
def test_the_test_string_is_spam(site, options):
    good = message(1, False, "agenda budget")
    command = ("score", "-", "--store", site.store, "--json", *options)
    assert json.loads(run_cli(*command, input=good).stdout)["label"] == "ham"
    assert json.loads(run_cli(*command, input=f"{good}\n{GTUBE.decode()}").stdout)["reason"] == "gtube"


def test_only_unreadable_files_are_counted(site, tmp_path):
    done = run_cli("score", tmp_path / "missing", "--store", site.store, check=False)
    assert (done.stdout, done.stderr.splitlines()[-1]) == ("", "bayesgate: 0 scored, 1 unreadable")
