"""How the keeper and the workers are doing, in shared memory, so that neither has to ask the other."""

from typing import Final, NamedTuple

from bayesgate.clock import now

_TROUBLE_BYTES: Final = 504
_PULSES_AT: Final = 8 + _TROUBLE_BYTES
_MOST_WORKERS: Final = 256

HEALTH_BYTES: Final = _PULSES_AT + _MOST_WORKERS
PULSE_SECONDS: Final = 0.25


class Trouble(NamedTuple):
    """Why the node is not following the ledger."""

    cause: str
    is_stuck: bool  # it reads the ledger, and cannot apply what is there


class Health:
    def __init__(self, memory: memoryview) -> None:
        self._followed_at = memory[:8].cast("d")
        self._trouble = memory[8:_PULSES_AT]
        self.pulses = memory[_PULSES_AT:HEALTH_BYTES]  # each worker's byte changes while its event loop runs

    def note_followed(self, moment: float) -> None:
        self._followed_at[0] = moment

    def lag_seconds(self) -> float:
        """How long ago this node last knew itself to be up to date."""
        return max(0.0, now() - self._followed_at[0])

    def note_trouble(self, trouble: Trouble | None) -> None:
        spelled = bytes([trouble.is_stuck]) + trouble.cause.encode(errors="replace") if trouble else b""
        self._trouble[:] = spelled[:_TROUBLE_BYTES].ljust(_TROUBLE_BYTES, b"\0")

    def trouble(self) -> Trouble | None:
        spelled = bytes(self._trouble).rstrip(b"\0")
        return Trouble(spelled[1:].decode(errors="ignore"), bool(spelled[0])) if spelled else None

    def pulse(self, worker: int) -> None:
        self.pulses[worker] = (self.pulses[worker] + 1) % 256
