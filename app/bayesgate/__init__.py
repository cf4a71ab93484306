"""bayesgate: a spam-scoring service in which every change can be undone."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from bayesgate.settings import Settings


def create_app(settings: "Settings | None" = None) -> "FastAPI":
    """The HTTP API and the console, for any ASGI server. The settings default to the BAYESGATE_* variables.

    The store is opened at the app's start-up, or by its first request where no lifespan runs.
    """
    # Imported here, so that a shell command does not load the web stack.
    from bayesgate.application import standalone_app
    from bayesgate.settings import settings_from

    return standalone_app(settings or settings_from())
