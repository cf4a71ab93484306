"""List, save, add, export, compare and delete versions.

What needs Numba is imported where it is used, so that a listing does not wait for it.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Final

from pydantic import Base64Bytes, BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from bayesgate import model
from bayesgate import operations as op
from bayesgate.clock import spelled
from bayesgate.errors import BadTableError, ConflictError, TooLargeError, describe_problems
from bayesgate.ledger.change import Change, LedgerPosition, drafted
from bayesgate.ledger.entries import Lineage
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.replay import rebuilt
from bayesgate.ledger.state import State
from bayesgate.operations import Answer, performs
from bayesgate.store import files
from bayesgate.store.queries import ledger, reports, versions
from bayesgate.store.queries.ledger import Kind
from bayesgate.store.schema import Entry, Version

_SHOWN: Final = "kind", "parent", "scheme", "tokens", "checksum", "provenance"  # of a version


class _Uploaded(BaseModel, strict=True):
    """The parts of an uploaded table that the service acts on."""

    trained: dict[str, NonNegativeInt] = {}
    sent: NonNegativeInt = 0
    good_scores: list[FiniteFloat] = []
    learned: Base64Bytes = Field(b"", strict=False)
    reported: list[NonNegativeInt]


@performs(op.ListVersions)
def list_versions(keeper: Keeper, _: op.ListVersions) -> Answer:
    with keeper.store.database.snapshot() as db:
        head, site = LedgerPosition.of(ledger.read_head(db))
        stored, last = versions.listed(db), ledger.last_switch(db)
    return {
        "model_version": site.version,
        "revision": head.revision,
        "last_switch": last.revision if last else 0,
        "rollback_stack": [place.version for place in reversed(site.stack)],
        "versions": [_described(version) | {"live": version.id == site.version} for version in stored],
    }


@performs(op.ShowVersion)
def show(keeper: Keeper, asked: op.ShowVersion) -> Answer:
    from bayesgate.model import inspection

    with keeper.store.database.connect() as db:
        version = versions.find(db, asked.version)
        table = keeper.store.tables.load(db, version)
    return _described(version) | {
        "settings": table.model.settings.model_dump(mode="json"),
        "strongest_tokens": inspection.strongest(table.model, asked.top),
    }


def state_of(keeper: Keeper, version_id: str) -> State:
    """As an activation would make it: without the reports that were revoked since it was saved."""
    with keeper.store.database.snapshot() as db:
        version = versions.find(db, version_id)
        return rebuilt(db, keeper.store.tables, Lineage.of(version), prefer=version.id)[1]


def table_path(keeper: Keeper, version_id: str) -> Path:
    with keeper.store.database.connect() as db:
        return keeper.store.tables.fetch(db, versions.find(db, version_id))


@performs(op.CompareVersions)
def compare(keeper: Keeper, asked: op.CompareVersions) -> Answer:
    from bayesgate.model import inspection

    def model_of(version_id: str) -> model.Model:
        if version_id != op.LIVE:
            return state_of(keeper, version_id).model
        with keeper.turn():
            return keeper.current()[0].model.copy()

    return {
        "before": asked.version,
        "after": asked.other,
        "tokens": inspection.moved_most(model_of(asked.version), model_of(asked.other), asked.top),
    }


@performs(op.SaveVersion)
def save(keeper: Keeper, asked: op.SaveVersion) -> Answer:
    """A retry makes no second version: it has the same `request_id`, or nothing was learned since."""
    request_id = asked.request_id and f"save {asked.request_id}"  # a report's has no space
    with keeper.changing(asked.actor) as change:
        if first := _saved_before(change, request_id):
            saved = versions.find(change.db, (first.detail or {})["version"])
            return _described(saved) | {"revision": first.revision, "created": False}
        saved = change.save("saved", change.live(), change.site.version)
        revision = change.record(Kind.SAVE, request_id=request_id, detail={"version": saved.id})
        change.site = change.site.pushing(saved.id).changed(
            version=saved.id, base=saved.id, base_revision=revision
        )
    return _described(saved) | {"revision": revision, "created": True}


def _saved_before(change: Change, request_id: str | None) -> Entry | None:
    if request_id and (first := reports.by_request(change.db, request_id)):
        return first
    last, site = ledger.last_switch(change.db), change.site
    if last and last.kind == Kind.SAVE and last.revision == site.base_revision:
        return last if change.live().lineage.last_step < last.revision else None
    return None


def add_trained(keeper: Keeper, actor: str, trained: model.Model, provenance: dict[str, Any]) -> Answer:
    """The model is the store's from here on."""
    state = State(trained, provenance, Lineage(""))
    added = _add(keeper, actor, "trained", state)
    table = model.TableFile(trained, provenance, state.to_json(), added["checksum"])
    keeper.store.tables.at_hand = {table.checksum: table}
    return added


def import_table(keeper: Keeper, actor: str, path: Path, name: str) -> dict[str, Any]:
    with files.disk_errors(), path.open("rb") as file:
        if path.stat().st_size > keeper.settings.max_table_bytes:
            raise TooLargeError(f"{name} is larger than {keeper.settings.max_table_bytes:,} bytes")
        table = model.load_table(file, name)
    with keeper.store.database.connect() as db:
        twin = next((version for version in versions.listed(db) if version.checksum == table.checksum), None)
    if twin and Lineage.of(twin).spans:
        # An export of this very store keeps its lineage, or it could bring revoked reports back.
        state = State.from_table(table, Lineage.of(twin))
        return _add(keeper, actor, "imported", state, parent=twin.id, revision=twin.revision)
    # The reports that a foreign table holds belong to another ledger: only their number carries over.
    state = State(table.model, table.provenance, Lineage(""), reported=_reported(table, name))
    return _add(keeper, actor, "imported", state)


@performs(op.DeleteVersion)
def delete(keeper: Keeper, asked: op.DeleteVersion) -> Answer:
    with keeper.changing(asked.actor) as change:
        version, site = versions.find(change.db, asked.version), change.site
        if version.id in (site.version, site.base):
            raise ConflictError(f"the live model rests on {version.id}: activate another version first")
        change.remove_version(version)
        change.site = site.changed(stack=tuple(place for place in site.stack if place.version != version.id))
        revision = change.record(Kind.DELETE, detail={"version": version.id})
    return {"deleted": version.id, "revision": revision}


def _add(keeper: Keeper, actor: str, kind: str, state: State, **fields: Any) -> dict[str, Any]:
    with drafted(keeper.store.tables.folder, state, kind, None) as draft, keeper.changing(actor) as change:
        added = change.add_version(draft, **fields)
        revision = change.record(Kind.ADD, detail={"version": added.id, "kind": kind})
    return _described(added) | {"revision": revision}


def _reported(table: model.TableFile, name: str) -> list[int]:
    reported = (table.state or {}).get("reported", [])
    try:
        counts = _Uploaded.model_validate(table.provenance | {"reported": reported})
    except ValidationError as error:
        raise BadTableError(f"{name}: {describe_problems(error.errors())}") from None
    return [*counts.reported, 0, 0][1::-1]  # the file has ham first


def _described(version: Version) -> dict[str, Any]:
    shown = {name: getattr(version, name) for name in _SHOWN}
    return {"version": version.id, "created_at": spelled(version.created_at), **shown}
