"""Bring a store to this release's format in one transaction, after backing it up as it was."""

from pathlib import Path

from bayesgate.errors import DiskFullError, UnavailableError
from bayesgate.log import log
from bayesgate.store import files, migrations, schema
from bayesgate.store.backups import backup_file
from bayesgate.store.backups.copying import Side
from bayesgate.store.store import Store, format_of


def way_back(folder: Path) -> Path:
    return folder / f"before-format-{schema.STORE_FORMAT}.backup"


def upgrade(store: Store) -> None:
    backup = way_back(files.private_folder(store.folder))
    try:
        with store.database.exclusive() as db:
            found = format_of(db)
            if found is None or found >= schema.STORE_FORMAT:
                return  # another process came first
            log("upgrading", format=found, to=schema.STORE_FORMAT, way_back=backup.absolute())
            migrations.complete_schema(db)
            migrations.convert_excerpts(db, store.tables)  # first, so that the backup holds none
            backup_file.write(Side(db, store.tables), store.folder, backup, unsound={})
            migrations.migrate_rows(db, store.tables, found)
            db.commit()
        store.database.forget_deleted()
    except DiskFullError as full:
        raise UnavailableError(
            f"the store was not upgraded, and is unchanged: {store.folder} needs room for a backup; {full}"
        ) from full
