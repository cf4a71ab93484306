"""Look after the files in a store's folder."""

from contextlib import suppress
from typing import Final

from bayesgate.clock import DAY, now
from bayesgate.log import log
from bayesgate.store import files, ledger
from bayesgate.store.ledger import Head
from bayesgate.store.store import Store

# However short the retention, an upgrade can be undone for this long.
_WAY_BACK_DAYS: Final = 30


def tidy_folder(store: Store, *, retention_days: float) -> None:
    """The backup from before an upgrade holds private text, so it expires as that text would have."""
    fill_reserve(store)
    with files.disk_errors():
        for path in store.folder.glob("before-format-*.backup"):
            if now() - path.stat().st_mtime > max(retention_days, _WAY_BACK_DAYS) * DAY:
                path.unlink()
                log("way_back_expired", file=path)


def fill_reserve(store: Store) -> None:
    with suppress(OSError):
        sizes = [path.stat().st_size for path in store.tables.folder.glob("*.json")]
        store.reserve.fill(max(sizes, default=0))


def set_aside_unlisted_tables(store: Store, head: Head) -> None:
    """A ledger put back from an older copy knows nothing of later tables, and would reuse their names."""
    if all(number <= head.last_version for number in store.tables.numbered_files().values()):
        return
    with store.database.connect() as db, files.disk_errors():
        newest = ledger.lock_head(db).last_version  # a writer may have been about to commit one
        unlisted = [path for path, number in store.tables.numbered_files().items() if number > newest]
        if unlisted:
            log("tables_set_aside", folder=files.set_aside(store.folder, "unlisted", unlisted))
