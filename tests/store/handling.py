"""Give a store a past, run commands on it, and damage it."""

import json
import re
import subprocess
from contextlib import closing
from pathlib import Path

from bayesgate.store.store import Store
from tests.harness import require_program, run_cli
from tests.service.sample_mail import teach

PAGE = 4096


def with_a_past(server):
    """Versions v1 to v3, and reports after them."""
    for first in (0, 2):
        teach(server, range(first, first + 2))
        server.call("POST", "/admin/models")
    teach(server, [4])
    return server


def command(server, *arguments, **options):
    where = {"store": server.store, "database_url": server.settings.get("database_url")}
    return run_cli(*arguments, **where | options)


def answer(server, *arguments, **options):
    return json.loads(command(server, *arguments, "--json", **options).stdout)


def run_sql(server, statement):
    database = Store(server.store, server.settings.get("database_url")).database
    with closing(database), database.connect() as db:
        db.exec_driver_sql(statement)
        db.commit()


def traces(server, words):
    """The files, and PostgreSQL's dump, that hold any of these in any case."""
    stored = {path.name: path.read_bytes() for path in server.store.rglob("*") if path.is_file()}
    if url := server.settings.get("database_url"):
        program = require_program("pg_dump", *Path("/usr/lib/postgresql").glob("*/bin"))
        dump = subprocess.run([program, url], check=True, capture_output=True).stdout
        stored["dump"] = re.sub(rb"\\\\x([0-9a-f]+)", lambda found: bytes.fromhex(found[1].decode()), dump)
    return {(name, word) for name, data in stored.items() for word in words if word.encode() in data.lower()}


def overwrite(path, offset, length=PAGE):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * length)
