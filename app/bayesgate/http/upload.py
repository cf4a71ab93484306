"""POST /admin/models/import: the table goes to disk as it arrives, and the keeper checks it there."""

from bayesgate.http.schemas import Fields, parsed
from bayesgate.http.wire import Reply, Request, json_reply
from bayesgate.learning import catalog
from bayesgate.runtime.access import Role
from bayesgate.runtime.service import Service
from bayesgate.store import files


async def import_table(service: Service, request: Request) -> Reply:
    service.access.require(Role.ADMIN, request.bearer)
    parsed(Fields, request.query)
    with files.draft(service.settings.store) as path:
        with files.disk_errors(), path.open("wb") as file:
            async for piece in request.stream(service.settings.max_table_bytes):
                file.write(piece)
        return json_reply(await service.ask(catalog.import_table, request.actor, path, "the uploaded table"))
