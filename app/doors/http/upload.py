"""POST /admin/models/import: the table goes to disk as it arrives, and the keeper checks it there."""

from app.doors.http.schemas import Fields, parsed
from app.doors.http.wire import Reply, Request, json_reply
from app.service import catalog
from app.service.access import Role
from app.service.gate import Gate
from app.store import files


async def import_table(gate: Gate, request: Request) -> Reply:
    gate.access.require(Role.ADMIN, request.bearer)
    parsed(Fields, request.query)
    with files.draft(gate.settings.store) as path:
        with files.disk_errors(), path.open("wb") as file:
            async for piece in request.stream(gate.settings.max_table_bytes):
                file.write(piece)
        return json_reply(await gate.ask(catalog.import_table, request.actor, path, "the uploaded table"))
