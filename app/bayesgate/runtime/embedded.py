"""A keeper and one worker's service in this process, joined as those of `serve` are."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing

from bayesgate import mail
from bayesgate.runtime.access import Access
from bayesgate.runtime.calls import KeeperLink, channel_pair
from bayesgate.runtime.node import Node
from bayesgate.runtime.service import Service
from bayesgate.settings import Settings
from bayesgate.store.folder import prepare_to_serve


@asynccontextmanager
async def embedded_service(settings: Settings) -> AsyncIterator[Service]:
    """The service belongs to the running event loop."""
    async with AsyncExitStack() as running:
        prepare_to_serve(settings.store, settings.database_url)
        access = Access(settings)
        node = await asyncio.to_thread(lambda: Node(settings).started())
        running.callback(node.stop)
        await asyncio.to_thread(mail.warm_up)
        ours, keepers = channel_pair()
        node.attend(keepers)
        links = [running.enter_context(closing(KeeperLink(end, on_lost=lambda: None))) for end in ours]
        service = Service(settings, access, node.shared.files, links)
        running.callback(service.shared.close)
        await service.connect()
        await service.answer_polls()
        running.push_async_callback(service.last_flush)
        yield service
