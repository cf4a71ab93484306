"""PostgreSQL as sites really run it: in old encodings, behind poolers, and over links that go silent."""

import socket
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from sqlalchemy import event

from bayesgate.errors import InvalidInputError, UnavailableError
from bayesgate.store.databases import postgres_watchdog
from bayesgate.store.databases.database import LOCK_WAIT_SECONDS
from bayesgate.store.databases.postgres import PostgresDatabase
from bayesgate.store.queries import deliveries, ledger
from bayesgate.store.store import Store
from tests.harness import eventually, run_cli
from tests.service.sample_mail import scores, teach
from tests.store.between import Relay, pgbouncer
from tests.store.released import RELEASE_0_1_0

pytestmark = pytest.mark.slow


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(postgres_watchdog, "LATE_SECONDS", 1.0)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_any_name_is_kept_in_any_encoding(start_server, postgres, tmp_path, encoding):
    settings = {"store": tmp_path / "store", "database_url": postgres.new_database(encoding)}
    run_cli("restore", RELEASE_0_1_0.folder / "store.backup", **settings)
    server = start_server(**settings, retention_days=1e5)
    for name in ("josé", "王芳", "ünal 王 🙂"):
        first = server.report(f"发票 from {name}", "spam", reporter=name)
        assert server.report(f"发票 from {name}", "spam", reporter=name)["id"] == first["id"]
        assert server.call("GET", "/admin/feedback", reporter=name)["reports"][0]["reporter"] == name
    assert server.call("POST", "/admin/feedback/revoke", reporter="王芳")["revoked"] == 8
    assert server.call("GET", "/admin/history")["history"][0]["detail"]["reporter"] == "王芳"
    assert scores(server) == scores(server.restart())
    assert server.relay.post("/feedback?label=ham&reporter=李雷", content="午饭").is_success

    server.score("发票", subject="代开发票 🙂", recipient="李雷@example.org")
    server.flush()
    found = eventually(
        lambda: server.call("GET", "/admin/deliveries", recipient="李雷@example.org")["deliveries"]
    )
    assert found[0]["subject"] == "代开发票 🙂"


def test_of_several_hosts_the_one_that_answers_is_used(start_server, postgres):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = postgres.new_database().replace("@", f":a%2Fb%25c@127.0.0.1:{closed.getsockname()[1]},")
        teach(start_server("--no-starter", database_url=url), [1])


@pytest.mark.parametrize(
    "form", ["postgresql://{address}?user={user}", "postgresql+psycopg://{escaped}@{address}"]
)
def test_a_user_may_have_an_at_sign(postgres, tmp_path, form):
    url, user = postgres.new_database(), f"me{len(form)}@corp"
    with psycopg.connect(url) as owner:
        owner.execute(f'CREATE ROLE "{user}" LOGIN')
    url = form.format(address=url.partition("@")[2], user=user, escaped=quote(user))
    with closing(Store(tmp_path, url).database) as database, database.connect() as db:
        assert db.exec_driver_sql("SELECT current_user").scalar() == user


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:secret@h/d",
        "postgresql://u:secret@h:port/d",
        "postgres://u:secret@h/d?x=1",
        *(
            f"postgresql://u:{each}@h/d"
            for each in ("secret/a", "1/secret", "/secret", "a@secret", "%secret")
        ),
    ],
)
def test_a_bad_url_is_refused_without_its_password(tmp_path, url):
    with pytest.raises(InvalidInputError, match="database URL") as refusal:
        Store(tmp_path, url)
    assert "secret" not in str(refusal.value)


def test_a_cluster_runs_through_pgbouncer_in_transaction_mode(start_server, postgres, tmp_path):
    with pgbouncer(postgres.new_database(), postgres.port, tmp_path) as url:
        run_cli("restore", RELEASE_0_1_0.folder / "store.backup", store=tmp_path / "a", database_url=url)
        first, second = (
            start_server(store=tmp_path / name, database_url=url, retention_days=1e5) for name in "ab"
        )
        for number in range(12):
            teach((first, second)[number % 2], [number], reporter=f"user{number % 3}")
        first.call("POST", "/admin/feedback/revoke", reporter="user1")
        run_cli("backup", tmp_path / "backup", store=first.store, database_url=url)
        eventually(lambda: scores(first) == scores(second))
        assert '"trouble"' not in first.log
        first.stop()
        second.stop()


def test_a_slow_statement_is_left_to_finish(postgres, tmp_path, impatient):
    with pgbouncer(postgres.new_database(), postgres.port, tmp_path) as url:
        database = Store(tmp_path, url).database
        with closing(database), database.connect() as db:
            assert db.exec_driver_sql("SELECT 1 FROM pg_sleep(3)").scalar() == 1


def test_a_wait_for_the_lock_ends(start_server, postgres, monkeypatch, impatient):
    url = postgres.new_database()
    server = start_server("--no-starter", database_url=url)
    monkeypatch.setattr(postgres_watchdog, "LOCK_WAIT_SECONDS", 1)
    database = Store(server.store, url).database
    with closing(database), database.connect() as holder:
        ledger.lock_head(holder)
        with pytest.raises(UnavailableError, match="held its lock"), database.connect() as db:
            ledger.lock_head(db)
    teach(server, [1])


def test_a_connection_that_goes_silent_with_the_lock_is_cut_and_frees_it(start_server, postgres, impatient):
    with Relay(postgres.port) as relay:
        server = start_server("--no-starter", database_url=relay.url(postgres.new_database()))
        relay.swallows = b"INSERT INTO readings"
        refused = server.admin.post("/feedback?label=spam", content="pills")
        assert refused.status_code == 503 and "stopped answering" in refused.json()["detail"]
        assert server.report("pills", "spam")["status"] == "learned"
        server.stop()


def test_a_connection_that_goes_silent_amid_many_rows_is_cut(postgres, impatient):
    with Relay(postgres.port) as relay:
        database = Store(Path(), relay.url(postgres.new_database())).database
        deliveries.create(database, ids_after=0)
        relay.swallows = b"INSERT INTO deliveries"
        with closing(database), pytest.raises(UnavailableError, match="answering"), database.connect() as db:
            deliveries.append(db, deliveries.lock(db, 200), [(1.0, 1, b"[]")] * 200, {})


def test_a_lock_that_was_held_into_a_silence_is_freed_after_it(
    start_server, postgres, monkeypatch, impatient
):
    monkeypatch.setattr(postgres_watchdog, "LOCK_WAIT_SECONDS", 0)  # so the silence outlasts every limit
    url = postgres.new_database()
    start_server("--no-starter", database_url=url).stop()
    with Relay(postgres.port) as relay, closing(Store(Path(), relay.url(url)).database) as database:
        with pytest.raises(UnavailableError, match="stopped answering"), database.connect() as db:
            ledger.lock_head(db)
            with relay.silent():
                db.commit()
        with database.connect() as db:  # as a node does ten times a second
            ledger.read_head(db)
        with psycopg.connect(url) as other:
            other.execute("SET lock_timeout = '20s'; SELECT * FROM head FOR UPDATE")


def test_a_node_that_freezes_while_it_writes_the_log_does_not_stop_another(
    start_server, postgres, monkeypatch
):
    url = postgres.new_database()
    server = start_server("--no-starter", database_url=url)
    teach(server, [1])
    database = Store(server.store, url).database
    with closing(database), pytest.raises(UnavailableError, match="idle"), database.connect() as frozen:
        with monkeypatch.context() as patch:
            patch.setattr(
                deliveries, "_BEGIN_ON_POSTGRES", deliveries._BEGIN_ON_POSTGRES.replace("50s", "1s")
            )
            deliveries.lock(frozen)
        server.score("lunch", recipient="ann@site.example")
        assert server.call("GET", "/admin/deliveries")["total"] == 1
        frozen.commit()


def test_a_node_comes_back_from_a_silence_and_stops_during_one(start_process, postgres, tmp_path):
    url = postgres.new_database()
    with Relay(postgres.port) as relay:
        node = start_process("--no-starter", database_url=relay.url(url), enforce_after=0)
        with relay.silent():
            run_cli("models", "policy", "--shadow", store=tmp_path / "shell", database_url=url)
            eventually(lambda: "stopped answering" in node.log)
        eventually(lambda: "shadow" in node.score("lunch").get("notice", ""))
        with relay.silent():
            node.score("lunch")
            assert node.stop() == 0


def test_a_node_that_is_cut_off_while_it_begins_the_log_loses_the_lock_in_time(postgres):
    milliseconds = []

    def note_timeout(_table, db, **_):
        query = "SELECT setting FROM pg_settings WHERE name = 'idle_in_transaction_session_timeout'"
        milliseconds.append(int(db.exec_driver_sql(query).scalar()))

    event.listen(deliveries.table, "after_create", note_timeout, once=True)
    with closing(PostgresDatabase(postgres.new_database())) as database:
        deliveries.create(database, ids_after=0)
    assert 0 < milliseconds[0] < 1000 * LOCK_WAIT_SECONDS


def test_a_database_that_was_emptied_is_not_begun_again(start_server, postgres):
    server = start_server("--no-starter", database_url=postgres.new_database())
    teach(server, [1])
    expected = scores(server)
    server.stop()
    server.settings["database_url"] = postgres.new_database()
    assert scores(server.start()) == expected and "holds no store" in server.log
    assert server.admin.post("/feedback?label=spam", content="pills").status_code == 503

    server.stop()
    lost = server.store.rename(server.store.with_name("lost"))
    server.start()
    run_cli("models", "import", lost / "local-copy.json", store=server.store, **server.settings)
    server.call("POST", "/admin/models/v2/activate")
    assert scores(server) == expected
