"""The files that earlier releases wrote, and ways to compare today's service with their answers."""

import base64
import gzip
import json
import shutil
from contextlib import closing
from datetime import datetime
from pathlib import Path

import psycopg
from sqlalchemy import MetaData, select

from bayesgate.store.databases.sqlite import SqliteDatabase
from bayesgate.store.store import Store
from tests.store.made_up_mail import probes

_THRESHOLD, _ITS_LOG_ODDS = 0.7, 0.8473
_PROBES = [{"raw_base64": base64.b64encode(probe).decode()} for probe in probes()]


class Release:
    def __init__(self, version, store_format):
        self.version, self.format = version, store_format
        self.folder = Path(__file__).with_name(f"release_{version.replace('.', '_')}")
        self.answers = json.loads((self.folder / "answers.json").read_text())
        self.named = self.answers["named"]
        newest_report = self.answers["/admin/feedback"]["reports"][0]
        self.last_written = datetime.fromisoformat(newest_report["at"]).timestamp()

    def __repr__(self):
        return self.version

    def laid_out(self, folder, database_url):
        if database_url:
            with psycopg.connect(database_url, client_encoding="UTF8") as connection:
                connection.execute(gzip.decompress((self.folder / "postgres.sql.gz").read_bytes()))
        else:
            shutil.copytree(self.folder / "store", folder)
        return {"store": folder, "database_url": database_url}

    def answers_on(self, database_url):
        return self.answers | (self.answers.get("on_postgres", {}) if database_url else {})

    def agreement(self, server, state):
        """The share of the probes that get the label which the release gave them in that state."""
        pairs = zip(verdicts(server), self.answers["log_odds"][state], strict=True)
        return sum((now["label"] == "spam") == (then >= _ITS_LOG_ODDS) for now, then in pairs) / len(_PROBES)


RELEASES = RELEASE_0_1_0, RELEASE_0_2_0 = Release("0.1.0", store_format=1), Release("0.2.0", store_format=2)


def verdicts(server):
    return server.call("POST", "/score/batch", messages=_PROBES, threshold=_THRESHOLD)["results"]


def log_odds(server):
    return [verdict["log_odds"] for verdict in verdicts(server)]


def contents(store, database_url, file="ledger.sqlite"):
    """Every row of every table, read with no knowledge of any format, and the tables in the folder."""
    database = Store(store, database_url).database if database_url else SqliteDatabase(store / file)
    with closing(database), database.connect() as db:
        found = MetaData()
        found.reflect(db)
        rows = {
            name: [dict(row) for row in db.execute(select(table).order_by(*table.primary_key)).mappings()]
            for name, table in found.tables.items()
        }
    return rows | {"files": {path.name: path.read_bytes() for path in store.glob("versions/*")}}


def cut_to(new, old):
    """`new` without the fields that `old` does not have."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: cut_to(new.get(name), value) for name, value in old.items()}
    if isinstance(old, list) and isinstance(new, list) and len(new) == len(old):
        return [cut_to(*pair) for pair in zip(new, old, strict=True)]
    return new
