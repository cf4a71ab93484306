"""The failures of a store that a caller can do something about. To a client each is a 503."""

from bayesgate.errors import UnavailableError


class DiskFullError(UnavailableError):
    """There is no room to write. Nothing was changed."""


class DamagedStoreError(UnavailableError):
    """The ledger is missing or cannot be read. The message says how to recover."""
