"""The steps that each release's `make.py` has that release take, and the recording of its answers."""

import base64
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

from tests import harness
from tests.harness import ServerProcess, eventually, require_program, run_process
from tests.postgres import Postgres
from tests.store.made_up_mail import mail, probes

THRESHOLD = 0.7
SETTINGS = {"reporter_daily_cap": 10, "enforce_after": 20}
LISTINGS = {
    "/admin/models": {},
    "/admin/feedback": {"limit": 1000},
    "/admin/reporters": {},
    "/admin/history": {"limit": 1000},
    "/admin/status": {},
    "/admin/stats": {},
    "/admin/policy": {},
    "/prior": {},
}


def verdicts(server):
    messages = [{"raw_base64": base64.b64encode(probe).decode()} for probe in probes()]
    return server.call("POST", "/score/batch", messages=messages, threshold=THRESHOLD)["results"]


def log_odds(server):
    return [round(verdict["log_odds"], 4) for verdict in verdicts(server)]


def report(server, label, number, reporter, *, called=None, client=None, **options):
    reply = (client or server.relay).post(
        "/feedback",
        params={"label": called or label, "reporter": reporter, **options},
        content=mail(label, number),
    )
    return reply.raise_for_status().json()


def teach(server, numbers, reporter):
    return [report(server, label, number, reporter) for number in numbers for label in ("spam", "ham")]


def train(server, numbers, *options):
    name = f"mail-{numbers[0]}"
    for label in ("spam", "ham"):
        Path(name, label).mkdir(parents=True)
        for number in numbers:
            Path(name, label, f"{number}.eml").write_bytes(mail(label, number))
    run_process("train", "--spam", f"{name}/spam", "--ham", f"{name}/ham", *options, store=server.store)
    return server.call("GET", "/admin/models")["versions"][-1]["version"]


def train_report_and_switch(server):
    """Gives the versions and reports that the tests name."""
    named = {"trained": train(server, range(100, 130), "--activate")}
    named["tfidf"] = train(server, range(200, 210), "--scheme", "tfidf", "--stemming")
    verdicts(server)
    named["early_report"] = teach(server, range(3), "Ann@Example.org")[0]["id"]
    named["first_save"] = server.call("POST", "/admin/models")["version"]
    teach(server, range(3, 5), "ann@example.org")
    teach(server, range(5, 8), "王芳")
    for number in range(8, 12):
        report(server, "ham", number, "mallory", called="spam")
    server.call("POST", "/admin/feedback/revoke", reporter="mallory")

    server.call("POST", f"/admin/models/{named['tfidf']}/activate", force=True)
    verdicts(server)
    teach(server, [12], "bo")
    server.call("POST", "/admin/rollback", keep_feedback=True)

    for reporter, called in (("bo", "ham"), ("José", "spam"), ("王芳", "spam"), ("", "ham")):
        report(server, "ham", 13, reporter, called=called)
    server.call("DELETE", f"/feedback/{report(server, 'spam', 14, 'bo')['id']}")
    report(server, "spam", 15, "operator", client=server.admin, decay=0.98, request_id="once")
    teach(server, range(16, 23), "eager")  # the last four are past the cap
    waiting = server.call("GET", "/admin/feedback", status="held")["reports"]
    server.call("POST", "/admin/feedback/accept", id=waiting[-1]["id"])
    server.call("POST", "/admin/decay", factor=0.9)
    server.call("PUT", "/prior", spam_prior=0.4)
    server.call("PATCH", "/admin/policy", threshold=0.8, block_threshold=0.999, decay=0.9999)
    return named


def save(server, named):
    named["last_save"] = server.call("POST", "/admin/models")["version"]
    teach(server, range(30, 34), "cy")


def checkpoint(server, named):
    server.stop()
    server.settings["checkpoint_reports"] = 5
    server.start()
    eventually(lambda: server.call("GET", "/admin/history")["history"][0]["kind"] == "checkpoint")
    server.stop()
    del server.settings["checkpoint_reports"]
    server.start()
    named["unsaved_report"] = teach(server, range(34, 37), "dee")[0]["id"]
    verdicts(server)


def listings(server, paths=LISTINGS):
    return {path: server.call("GET", path, **query) for path, query in paths.items()}


def what_it_would_do(store, named):
    """Its scores now and after each change, made on a copy."""
    changes = {
        "revoke": ("POST", "/admin/feedback/revoke", {"reporter": "王芳"}),
        "forget": ("DELETE", f"/feedback/{named['early_report']}", {}),
        "rollback": ("POST", "/admin/rollback", {}),
        "accept": ("POST", "/admin/feedback/accept", {"reporter": "eager"}),
    }
    with ServerProcess(shutil.copytree(store, "live")) as server:
        after = {"live": log_odds(server)}
    for name, (method, path, body) in changes.items():
        with ServerProcess(shutil.copytree(store, name)) as server:
            server.call(method, path, **body)
            after[name] = log_odds(server)
    with ServerProcess(shutil.copytree(store, "each")) as server:
        for version in server.call("GET", "/admin/models")["versions"]:
            server.call("POST", f"/admin/models/{version['version']}/activate", force=True)
            after[version["version"]] = log_odds(server)
    return after


@contextmanager
def moved_to_postgres(store, folder):
    """Gives the settings of a copy in PostgreSQL, and dumps it into `folder` afterwards."""
    with Postgres() as postgres:
        url = postgres.new_database()
        settings = {"store": shutil.copytree(store, "moved"), "database_url": url}
        run_process("migrate", **settings)
        yield settings
        command = [require_program("pg_dump"), "--inserts", "--no-owner", url]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    dump = "".join(f"{line}\n" for line in lines if line and not line.startswith(("--", "\\", "SET ")))
    (folder / "postgres.sql.gz").write_bytes(gzip.compress(dump.encode(), mtime=0))


def write_files(store, folder, answers):
    lines = (f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in answers.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    run_process("backup", "store.backup", store=store)
    run_process("models", "export", answers["named"]["last_save"], "table.json", store=store)
    for name in ("store.backup", "table.json"):
        shutil.copyfile(name, folder / name)
    shutil.rmtree(folder / "store", ignore_errors=True)
    shutil.copytree(store, folder / "store", ignore=shutil.ignore_patterns("*.lock", "reserved-space"))


@contextmanager
def new_store():
    """A store's folder in a scratch directory, for the command that the first argument names."""
    harness.BAYESGATE = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        store = Path("store")
        store.mkdir()
        for name in ("admin", "feedback"):
            (store / f"{name}.token").write_text(f"{name}-token-for-tests")
        yield store
