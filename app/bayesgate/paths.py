"""Where the store and the starter table lie unless a setting says otherwise."""

from pathlib import Path
from typing import Final

from bayesgate.errors import InvalidInputError

_PACKAGE: Final = Path(__file__).parent
_CHECKOUT: Final = _PACKAGE.parent.parent
_CHECKOUT_STORE: Final = _CHECKOUT / "model_store"
_IN_CHECKOUT: Final = (_CHECKOUT / "pyproject.toml").exists() and _CHECKOUT_STORE.is_dir()

STARTER_TABLE: Final = (_CHECKOUT_STORE if _IN_CHECKOUT else _PACKAGE) / "starter.json"


def default_store() -> Path:
    import platformdirs

    try:
        return _CHECKOUT_STORE if _IN_CHECKOUT else platformdirs.user_data_path("bayesgate")
    except RuntimeError:
        raise InvalidInputError(
            "this user has no home for the store: give --store or BAYESGATE_STORE"
        ) from None
