"""POST /admin/models/import: the table goes to disk as it arrives, and the keeper checks it there."""

from bayesgate.http.schemas import Fields, parsed
from bayesgate.http.wire import Reply, Request, json_reply
from bayesgate.runtime.access import Role
from bayesgate.runtime.service import Service
from bayesgate.runtime.uploads import saved_upload
from bayesgate.versions import catalog


async def import_table(service: Service, request: Request) -> Reply:
    service.access.require(Role.ADMIN, request.bearer)
    parsed(Fields, request.query)
    pieces = request.stream(service.settings.max_table_bytes)
    async with saved_upload(service.settings.store, pieces) as path:
        return json_reply(await service.ask(catalog.import_table, request.actor, path, "the uploaded table"))
