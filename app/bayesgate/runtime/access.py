"""Who may do what. Only a token earns trust; an address never does."""

import hmac
import secrets
from enum import IntEnum

from bayesgate.errors import ForbiddenError, InvalidInputError, UnauthorizedError
from bayesgate.log import log
from bayesgate.settings import Settings
from bayesgate.store.folder import keep_token, stored_tokens, token_path


class Role(IntEnum):
    """Each role may do all that the ones before it may."""

    SCORE = 1
    FEEDBACK = 2
    ADMIN = 3


class Access:
    def __init__(self, tokens: dict[Role, str]) -> None:
        self._tokens = [(role, token.encode()) for role, token in sorted(tokens.items(), reverse=True)]
        self.scoring_is_open = Role.SCORE not in tokens

    def require(self, role: Role, token: bytes | str | None) -> Role | None:
        """Gives the role that the token holds: None for a caller who may score without one."""
        offered = token.encode(errors="replace") if isinstance(token, str) else token
        held = self._role_of(offered) if offered else None
        if (held and held >= role) or (role is Role.SCORE and self.scoring_is_open):
            return held
        needed = f"this needs the {role.name.lower()} token, as `Authorization: Bearer TOKEN`"
        if held:
            raise ForbiddenError(f"the {held.name.lower()} token is not enough: {needed}")
        raise UnauthorizedError(f"{'unknown token' if offered else 'no token'}: {needed}")

    def knows(self, offered: bytes) -> bool:
        return self._role_of(offered) is not None

    def sign(self, data: bytes) -> str:
        """The key is all the tokens together: every node has it, and no client does."""
        return hmac.digest(b"\n".join(token for _, token in self._tokens), data, "sha256")[:16].hex()

    def _role_of(self, offered: bytes) -> Role | None:
        for role, known in self._tokens:
            if hmac.compare_digest(offered, known):
                return role
        return None


def access_for(settings: Settings) -> Access:
    """Tokens that are not set are generated into the store, once."""
    tokens = {Role.SCORE: settings.score_token.strip()} if settings.score_token else {}
    for role, given in ((Role.ADMIN, settings.admin_token), (Role.FEEDBACK, settings.feedback_token)):
        tokens[role] = given.strip() if given else _generated(settings, role.name.lower())
    for role, token in tokens.items():
        if not token:
            raise InvalidInputError(f"the {role.name.lower()} token is blank")
    return Access(tokens)


def _generated(settings: Settings, name: str) -> str:
    if settings.database_url:
        raise InvalidInputError(
            f"set BAYESGATE_{name.upper()}_TOKEN: all nodes of a cluster need the same one"
        )
    if name not in stored_tokens(settings.store):
        keep_token(settings.store, name, secrets.token_urlsafe(32))
    log("token", role=name, file=token_path(settings.store, name).absolute())
    return stored_tokens(settings.store)[name]
