"""Hand the keeper a file that is too large to hold in memory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from bayesgate.store import files


@asynccontextmanager
async def saved_upload(store: Path, pieces: AsyncIterator[bytes]) -> AsyncIterator[Path]:
    """Written to disk as it arrives, and deleted on leaving."""
    with files.draft(store) as path:
        with files.disk_errors(), path.open("wb") as file:
            async for piece in pieces:
                file.write(piece)
        yield path
