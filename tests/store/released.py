"""The files that release 0.1.0 wrote, and ways to compare today's service with its answers."""

import base64
import gzip
import json
import shutil
from contextlib import closing
from datetime import datetime
from pathlib import Path

import psycopg
from sqlalchemy import MetaData, select

from bayesgate.store.store import open_store
from tests.store.made_up_mail import probes

FOLDER = Path(__file__).with_name("release_0_1_0")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
NAMED = ANSWERS["named"]
LAST_WRITTEN = datetime.fromisoformat(ANSWERS["/admin/feedback"]["reports"][0]["at"]).timestamp()

_THRESHOLD, _ITS_LOG_ODDS = 0.7, 0.8473
_PROBES = [{"raw_base64": base64.b64encode(probe).decode()} for probe in probes()]


def laid_out(folder, database_url):
    if database_url:
        with psycopg.connect(database_url, client_encoding="UTF8") as connection:
            connection.execute(gzip.decompress((FOLDER / "postgres.sql.gz").read_bytes()))
    else:
        shutil.copytree(FOLDER / "store", folder)
    return {"store": folder, "database_url": database_url}


def verdicts(server):
    return server.call("POST", "/score/batch", messages=_PROBES, threshold=_THRESHOLD)["results"]


def log_odds(server):
    return [verdict["log_odds"] for verdict in verdicts(server)]


def agreement(server, state):
    """The share of the probes that get the label which the release gave them in that state."""
    pairs = zip(verdicts(server), ANSWERS["log_odds"][state], strict=True)
    return sum((now["label"] == "spam") == (then >= _ITS_LOG_ODDS) for now, then in pairs) / len(_PROBES)


def contents(store, database_url):
    """Every row of every table, read with no knowledge of any format, and the tables in the folder."""
    with closing(open_store(store, database_url).database) as database, database.connect() as db:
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
