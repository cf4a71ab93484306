"""A keeper and one worker's service in this process, joined as those of `serve` are."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from typing import Final

from bayesgate import mail
from bayesgate.errors import BayesgateError
from bayesgate.runtime.access import access_for
from bayesgate.runtime.calls import KeeperLink, channel_pair
from bayesgate.runtime.node import REPORTING, Node
from bayesgate.runtime.service import Service
from bayesgate.runtime.shared_model import SharedModelReader
from bayesgate.settings import Settings
from bayesgate.store.folder import prepare_to_serve

_FLUSH_SECONDS: Final = 3


@asynccontextmanager
async def embedded_service(settings: Settings) -> AsyncIterator[Service]:
    """The service belongs to the running event loop."""
    async with AsyncExitStack() as running:
        prepare_to_serve(settings.store, settings.database_url)
        access = access_for(settings)
        node = await asyncio.to_thread(lambda: Node(settings).started())
        running.callback(node.stop)
        await asyncio.to_thread(mail.warm_up)
        ours, keepers = channel_pair()
        node.attend(keepers)
        link = KeeperLink(ours, REPORTING, on_lost=lambda: None)
        shared = running.enter_context(closing(SharedModelReader(settings.store, node.shared.files)))
        service = Service(settings, access, shared, link)
        await link.connect()
        await link.answer_polls(service.answer_poll)
        running.callback(link.close)
        running.push_async_callback(last_flush, service)
        yield service


async def last_flush(service: Service) -> None:
    """What a worker has not handed over by then is lost, since a hung database must not keep it running."""
    with suppress(TimeoutError, BayesgateError):
        await asyncio.wait_for(service.flush(), _FLUSH_SECONDS)
