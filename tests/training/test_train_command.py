import json

import pytest

from tests.harness import run_cli
from tests.training.made_up_mail import message, text_of, write_folder, write_mbox


def train(store, *arguments):
    return json.loads(run_cli("train", *arguments, "--store", store, "--json").stdout)


def log_odds(store, path, *options):
    lines = run_cli("score", path, "--store", store, "--json", *options).stdout.splitlines()
    return [json.loads(line)["log_odds"] for line in lines]


def test_a_version_records_what_it_was_trained_on(site):
    trained = site.trained
    assert trained["trained"] == {"spam": 300, "ham": 500}
    assert trained["sources"] == ["inbox", "junk"]
    assert trained["date_range"] == ["2024-01-01", "2024-01-21"]
    assert trained["evaluation"]["tested"] == {"spam": 60, "ham": 100}
    assert "800/800" in site.progress


def is_as_evaluated(trained, *arguments):
    report = run_cli("evaluate", *arguments, "--threshold", trained["threshold"], "--json").stdout
    return (trained["evaluation"] | {"threshold_rests_on": "your --threshold"}).items() <= json.loads(
        report
    ).items()


def test_the_held_out_result_is_that_of_evaluate_at_the_threshold_that_goes_live(site):
    assert is_as_evaluated(site.trained, *site.mail)


def test_the_order_and_grouping_of_arguments_change_nothing(site, tmp_path):
    early, late = (
        write_folder(tmp_path / name, numbers, False)
        for name, numbers in [("a", range(200)), ("b", range(150, 500))]
    )
    trained = train(
        tmp_path / "store", "--ham", late, "--spam", site.spam, "--ham", early, "--activate", "--jobs", 1
    )
    assert trained["input"]["repeats"] == 50
    assert log_odds(tmp_path / "store", site.spam) == log_odds(site.store, site.spam)


def test_every_kind_of_input_goes_into_one_version_and_the_rest_is_counted(tmp_path):
    ham = write_folder(tmp_path / "ham", range(4), False)
    (ham / "empty").touch()
    (ham / "relayed").write_text(message(0, False, headers="Received: by relay\nX-Spam-Flag: NO\n"))
    (ham / "disputed").write_text(message(0, True))
    (tmp_path / "listed").write_text(message(9, True))
    (tmp_path / "index").write_text("spam listed\nham gone\n")
    (tmp_path / "rows.csv").write_bytes(
        "标签,内容\n垃圾,恭喜您中奖了请点击领取\n正常,明天下午三点开会\n".encode("gbk")
    )
    write_mbox(tmp_path / "box", range(3), True)

    inputs = ["--ham", "ham", "--spam", "box", "--index", "index", "--csv", "rows.csv"]
    done = run_cli("train", *inputs, "--store", "store", cwd=tmp_path)

    assert (
        "4 spam and 5 ham; 1 repeats dropped; 2 left out for having both labels; 2 unreadable" in done.stdout
    )
    assert "Too few messages for a held-out result" in done.stdout
    for line in ("Cannot read ham/empty", "Cannot read gone", "Left out box:1", "Left out ham/disputed"):
        assert line in done.stderr


def test_textbook_options_reach_the_version(tmp_path):
    (tmp_path / "rows").write_text("spam\taa aa bb the\nspam\taa bb bb\nham\tthe aa bb\n")
    (tmp_path / "stop").write_text("the\n")
    options = ["--scheme", "multinomial", "--alpha", 1, "--body-only", "--stop-words", tmp_path / "stop"]
    version = train(tmp_path / "store", "--csv", tmp_path / "rows", *options)["version"]
    done = run_cli("score", "-", "--version", version, "--store", tmp_path / "store", input="aa the bb")
    assert done.stdout == "ham\t0.6667\t-\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no mail was given"),
        (["--ham", "ham"], "holds no spam"),
        (["--ham", "ham", "--spam", "ham"], "having both labels"),
        (["--ham", "ham", "--spam", "spma"], "spma: no such file"),
        (["--ham", "ham", "--csv", "rows"], "rows, line 1001: unknown label 'unsure'"),
        (["--ham", "ham", "--scheme", "bayes"], "multinomial"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, arguments, cause):
    write_folder(tmp_path / "ham", range(3), False)
    (tmp_path / "rows").write_text("".join(f"spam,{text_of(n, True)}\n" for n in range(1000)) + "unsure,hm\n")
    done = run_cli("train", *arguments, "--store", "store", cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "store").exists()


def test_training_beside_a_running_service_switches_it(site, start_server):
    server = start_server()
    assert not server.score("casino bonus")["enforcing"]
    version = train(server.store, *site.mail, "--activate")["version"]

    path = site.spam / "7.eml"
    served = server.admin.post("/score?explain=3", content=path.read_bytes()).json()
    assert (served["model_version"], served["enforcing"]) == (version, True)
    printed = run_cli("score", path, "--explain", 3, "--json", "--store", server.store).stdout
    assert json.loads(printed) == {"path": str(path)} | served
    assert server.call("GET", "/prior")["spam_prior"] == 300 / 800


def write_mail(folder, numbers, is_spam, headers):
    folder.mkdir()
    for number in numbers:
        (folder / f"{number}.eml").write_text(
            message(number, is_spam, headers=f"{headers}From: a@example.org\n")
        )
    return folder


RECEIVED = "Received: from out.example by mx.example\n"


@pytest.mark.parametrize(
    ("folder", "of_ham", "of_spam", "sent"),
    [
        ("mine", "", RECEIVED, 30),
        ("Sent", RECEIVED, RECEIVED, 30),
        ("mine", "", "", 0),
        ("mine", RECEIVED, "", 0),
    ],
)
def test_mail_that_was_never_received_neither_enforces_nor_is_held_out(
    tmp_path, folder, of_ham, of_spam, sent
):
    spam = write_mail(tmp_path / "junk", range(30), True, of_spam)
    ham = write_mail(tmp_path / folder, range(30), False, of_ham)
    command = ("train", "--spam", spam, "--ham", ham, "--activate", "--store", tmp_path / "store")
    trained = json.loads(run_cli(*command, "--json", enforce_after=20).stdout)
    assert (trained["sent"], trained["enforcing"], bool(trained["evaluation"])) == (sent, not sent, not sent)
    assert ("Train on an Inbox too" in run_cli(*command, enforce_after=20).stdout) == bool(sent)


def test_only_received_good_mail_is_held_out_and_sets_the_threshold(tmp_path):
    spam = write_mail(tmp_path / "junk", range(50), True, RECEIVED)
    inbox = write_mail(tmp_path / "inbox", range(0, 100, 2), False, RECEIVED)
    sent = write_mail(tmp_path / "Sent", range(1, 200, 2), False, "")
    trained = train(tmp_path / "store", "--spam", spam, "--ham", inbox, sent)
    assert trained["evaluation"]["tested"] == {"spam": 10, "ham": 10}
    assert trained["evaluation"]["trained"] == {"spam": 40, "ham": 80}
    assert "the scores of 50 good messages" in trained["threshold_rests_on"]


@pytest.mark.parametrize("scheme", ["adaptive", "multinomial"])
def test_the_threshold_that_is_printed_is_the_one_that_the_service_uses(site, start_server, scheme):
    server = start_server("--no-starter", false_positive_budget=0.02)
    trained = train(server.store, *site.mail, "--scheme", scheme)
    server.call("POST", f"/admin/models/{trained['version']}/activate")
    assert server.score("lunch")["threshold"] == trained["threshold"]
    assert "a budget of 2%" in trained["threshold_rests_on"]
    assert is_as_evaluated(trained, *site.mail, "--scheme", scheme)
    assert "good_scores" not in server.admin.get("/admin/models").text + json.dumps(trained)


@pytest.mark.parametrize("options", [[], ["--scheme", "tfidf", "--stemming"]])
def test_reading_in_other_processes_changes_nothing(site, tmp_path, options):
    alone, helped = (train(tmp_path / "store", *site.mail, *options, "--jobs", jobs) for jobs in (1, 3))
    assert alone["checksum"] == helped["checksum"]
