"""Look after the files in a store's folder."""

from contextlib import suppress
from typing import Final

from bayesgate.clock import DAY, now
from bayesgate.log import log
from bayesgate.store import files
from bayesgate.store.queries import ledger, versions
from bayesgate.store.store import Store

# However short the retention, an upgrade can be undone for this long.
_WAY_BACK_DAYS: Final = 30


def tidy_folder(store: Store, *, retention_days: float) -> None:
    with store.database.connect() as db, files.disk_errors():
        _set_aside_above(store, ledger.lock_head(db).last_version)
        store.tables.settle(db)
        files.remove_abandoned(store.tables.folder, map(store.tables.path, versions.listed(db)))
    with files.disk_errors():
        files.remove_abandoned(store.folder, (), f"{files.DRAFT_PREFIX}*")
        # The backup from before an upgrade holds private text, so it expires as that text would have.
        for path in store.folder.glob("before-format-*.backup"):
            if now() - path.stat().st_mtime > max(retention_days, _WAY_BACK_DAYS) * DAY:
                path.unlink()
                log("way_back_expired", file=path)
    fill_reserve(store)


def fill_reserve(store: Store) -> None:
    with suppress(OSError):
        sizes = [path.stat().st_size for path in store.tables.folder.glob("*.json")]
        store.reserve.fill(max(sizes, default=0))


def set_aside_unlisted_tables(store: Store) -> None:
    """A ledger put back from an older copy knows nothing of later tables, and would reuse their names."""
    with store.database.connect() as db:
        if ledger.read_head(db).last_version < max(store.tables.numbered_files().values(), default=0):
            # Locked, since a writer may be about to commit that one.
            _set_aside_above(store, ledger.lock_head(db).last_version)


def _set_aside_above(store: Store, newest: int) -> None:
    if unlisted := [path for path, number in store.tables.numbered_files().items() if number > newest]:
        log("tables_set_aside", folder=files.set_aside(store.folder, "unlisted", unlisted))
