import json
import re
from xml.etree import ElementTree

import pytest
from sklearn.metrics import roc_auc_score

from tests.harness import run_cli
from tests.training.made_up_mail import message, text_of, write_folder


def evaluate(*arguments):
    return json.loads(run_cli("evaluate", *arguments, "--json").stdout)


def test_by_time_scores_the_newest_and_blames_the_right_tokens(tmp_path):
    """The words change sides in the last fifth, so only a split by time gets every message wrong."""
    for is_spam, folder in ((True, "spam"), (False, "ham")):
        (tmp_path / folder).mkdir()
        for number in range(50):
            words = "casino bonus" if is_spam == (number < 40) else "agenda budget"
            text = f"{words} {'ab'[is_spam]}{'abcdefg'[number % 7]}x{'abcdefgh'[number // 7]}"
            (tmp_path / folder / str(number * 7 % 50)).write_text(message(number, is_spam, text))
    report = evaluate(
        "--spam", tmp_path / "spam", "--ham", tmp_path / "ham", "--no-word-pairs", "--threshold", 0.7
    )
    assert report["confusion"] == {
        "true_positives": 0,
        "false_positives": 10,
        "false_negatives": 10,
        "true_negatives": 0,
    }
    for kind, words in (("false_positives", {"casino", "bonus"}), ("false_negatives", {"agenda", "budget"})):
        assert {each["token"] for each in report[kind]["tokens"][:2]} == words
        assert report[kind]["tokens"][0]["messages"] == 10
    assert all("/ham/" in each["path"] for each in report["false_positives"]["worst"])


@pytest.mark.parametrize("method", ["time", "kfold", "online"])
def test_repeats_do_not_leak_across_a_split(tmp_path, method):
    """The labels are arbitrary: only a model that had seen a copy could rank these well."""
    rows = [f"{('ham', 'spam')[number % 2]},{text_of(number, False)}\n" for number in range(400)]
    (tmp_path / "rows").write_text("".join(rows * 4))
    report = evaluate("--csv", tmp_path / "rows", "--method", method)
    assert report["input"]["repeats"] == 1200
    assert sum(report["tested"].values()) == (80 if method == "time" else 400)
    assert report["one_minus_auc"] > 0.3


def test_the_account_of_a_split_is_true_and_mistakes_are_named(tmp_path):
    lines = []
    for number in range(40):
        is_spam = number % 2 == 0
        text = "casino bonus" if is_spam or number == 39 else "agenda budget"
        (tmp_path / str(number)).write_text(f"From: Ann <ann@example.org>\nSubject: <b>{number}\n\n{text}\n")
        lines.append(f"{'spam' if is_spam else 'ham'} {number}\n")
    (tmp_path / "index").write_text("".join(lines))
    run_cli("evaluate", "--index", tmp_path / "index", "--threshold", 0.6, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "in the order of the index" in page and "by chance" not in page
    assert "<b>&lt;b&gt;39</b><small>Ann &lt;ann@example.org&gt;</small>" in page
    assert "<td>0.5</td><td>1 (25.00%)</td><td>0 (0.00%)</td>" in page


def test_a_stored_version_says_how_much_of_the_mail_it_has_learned(site):
    done = run_cli("evaluate", *site.mail, "--version", "live", "--store", site.store)
    assert "It has learned about 800 of them" in done.stdout


def test_folds_learn(site):
    report = evaluate(*site.mail, "--folds", 3)
    assert (report["method"], report["tested"]) == ("kfold", {"spam": 300, "ham": 500})
    assert report["one_minus_auc"] < 0.15


def test_online_is_what_a_new_service_would_do(tmp_path, start_server):
    server = start_server("--no-starter")
    labels, scores, lines = [number % 3 == 0 for number in range(60)], [], []
    for number, is_spam in enumerate(labels):
        raw, label = message(number, is_spam), "spam" if is_spam else "ham"
        (tmp_path / str(number)).write_text(raw)
        lines.append(f"{label} {number}\n")
        scores.append(server.call("POST", "/score", raw=raw)["log_odds"])
        server.call("POST", "/feedback", raw=raw, label=label)
    (tmp_path / "index").write_text("".join(lines))
    report = evaluate("--index", tmp_path / "index", "--method", "online")
    assert report["one_minus_auc"] == pytest.approx(1 - roc_auc_score(labels, scores))


def test_a_stored_version_is_judged_as_score_judges(site, tmp_path):
    spam, ham = (write_folder(tmp_path / name, range(600, 700), name == "s") for name in "sh")
    lines = map(json.loads, run_cli("score", spam, ham, "--json", "--store", site.store).stdout.splitlines())
    labels, scores = zip(*((line["label"], line["log_odds"]) for line in lines), strict=True)
    report = evaluate(
        "--spam", spam, "--ham", ham, "--version", site.trained["version"], "--store", site.store
    )
    assert report["confusion"]["true_positives"] == labels[:100].count("spam")
    assert report["confusion"]["false_positives"] == labels[100:].count("spam")
    assert report["one_minus_auc"] == pytest.approx(1 - roc_auc_score([1] * 100 + [0] * 100, scores))


def test_the_page_and_the_table_keep_hostile_names_as_text(site, tmp_path):
    hostile = tmp_path / "<img src=x>[red]\x1b[2J"
    hostile.write_text(message(1, True, "casino bonus prize winner lottery pills"))
    page = tmp_path / "page.html"
    inputs = ["--ham", hostile.name, "--spam", site.spam, "--version", "live", "--store", site.store]
    done = run_cli("evaluate", *inputs, "--html", page, cwd=tmp_path)

    assert r"<img src=x>[red]\x1b[2J" in done.stdout
    assert "Suggested threshold" in done.stdout
    text = page.read_text()
    assert r"&lt;img src=x&gt;[red]\x1b[2J" in text
    assert not re.search("<img|<script|<link|https?:|\x1b", text)
    plots = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", text)]
    assert [plot.get("aria-label") for plot in plots] == [
        "ROC curve",
        "Calibration",
        "Scores of ham and spam",
    ]
    assert page.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "at least 5 distinct messages of each class (found 1 spam and 1 ham)"),
        (["--version", "v1", "--scheme", "tfidf"], "takes no method and no model options"),
        (["--method", "online", "--folds", 3], "--folds with --method kfold"),
        (["--html", "missing/page.html"], "cannot write"),
    ],
)
def test_what_cannot_be_measured_is_refused(tmp_path, options, cause):
    (tmp_path / "rows").write_text("spam,win\nham,hello\n")
    done = run_cli("evaluate", "--csv", "rows", *options, cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert cause in done.stderr
