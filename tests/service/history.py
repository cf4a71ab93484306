"""Give a store a past that no route can make at will."""

from sqlalchemy import update

from bayesgate.clock import DAY, now
from bayesgate.store import migrations
from bayesgate.store.schema import head, ledger
from bayesgate.versions import retention


def in_keeper(server, function, *arguments):
    return server.portal.call(server.service.ask, function, *arguments)


def _date(keeper, days, first, last):
    with keeper.store.database.connect() as db:
        db.execute(update(ledger).where(ledger.c.revision.between(first, last)).values(at=now() + days * DAY))
        db.commit()


def date(server, days, first=0, last=2**31):
    """Date these entries so many days from now."""
    in_keeper(server, _date, days, first, last)


def _drop_former_statuses(keeper):
    with keeper.store.database.connect() as db:
        db.execute(update(ledger).values(former_status=None))
        db.execute(update(head).values(format=2))
        migrations.migrate_rows(db, keeper.store.tables)
        db.commit()


def as_if_revoked_in_format_1(server):
    in_keeper(server, _drop_former_statuses)


def checkpoint_and_tidy(server):
    in_keeper(server, retention.checkpoint)
    in_keeper(server, retention.tidy)
