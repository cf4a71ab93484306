"""Who may do what. Only a token earns trust; an address never does."""

import hmac
import secrets
from enum import IntEnum
from typing import Final

from bayesgate.errors import ForbiddenError, InvalidInputError, UnauthorizedError
from bayesgate.log import log
from bayesgate.settings import Settings
from bayesgate.store.folder import keep_token, stored_tokens, token_path

TOKENLESS_NOTICE: Final = "no valid token: the recipient's own history was not used, and nothing is learned"


class Role(IntEnum):
    """Each role may do all that the ones before it may."""

    SCORE = 1
    FEEDBACK = 2
    ADMIN = 3


class Access:
    def __init__(self, settings: Settings) -> None:
        """Tokens that are not set are generated into the store, once."""
        tokens = {
            Role.ADMIN: settings.admin_token or _generated(settings, "admin"),
            Role.FEEDBACK: settings.feedback_token or _generated(settings, "feedback"),
            Role.SCORE: settings.score_token or None,
        }
        self._tokens = [(role, token.strip().encode()) for role, token in tokens.items() if token is not None]
        self._scoring_is_open = not settings.score_token
        for role, token in self._tokens:
            if not token:
                raise InvalidInputError(f"the {role.name.lower()} token is blank")

    def require(self, role: Role, offered: bytes | None) -> Role | None:
        """Gives the role that the token holds: None for a caller who may score without one."""
        held = self.role_of(offered) if offered else None
        if (held and held >= role) or (role is Role.SCORE and self._scoring_is_open):
            return held
        needed = f"this needs the {role.name.lower()} token, as `Authorization: Bearer TOKEN`"
        if held:
            raise ForbiddenError(f"the {held.name.lower()} token is not enough: {needed}")
        raise UnauthorizedError(f"{'unknown token' if offered else 'no token'}: {needed}")

    def sign(self, data: bytes) -> str:
        """The key is all the tokens together: every node has it, and no client does."""
        return hmac.digest(b"\n".join(token for _, token in self._tokens), data, "sha256")[:16].hex()

    def role_of(self, offered: bytes) -> Role | None:
        for role, known in self._tokens:
            if hmac.compare_digest(offered, known):
                return role
        return None


def _generated(settings: Settings, name: str) -> str:
    if settings.database_url:
        raise InvalidInputError(
            f"set BAYESGATE_{name.upper()}_TOKEN: all nodes of a cluster need the same one"
        )
    if name not in stored_tokens(settings.store):
        keep_token(settings.store, name, secrets.token_urlsafe(32))
    log("token", role=name, file=token_path(settings.store, name).absolute())
    return stored_tokens(settings.store)[name]
