"""The live model and every change to it: reports, versions, replay and retention."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["catalog", "controls", "feedback", "intake", "revoking", "switching"]

if TYPE_CHECKING:
    from bayesgate.learning import catalog, controls, feedback, intake, revoking, switching
else:

    def __getattr__(name: str) -> ModuleType:
        """Load on first use: Numba and SQLAlchemy take a second, which `--help` should not pay."""
        if name not in __all__:
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
