"""The options of a model. They are fixed at training and recorded in its table."""

from typing import Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bayesgate.errors import InvalidInputError
from bayesgate.tokens import TokenSettings
from bayesgate.tokens.refining import jieba_version

Scheme = Literal["adaptive", "multinomial", "bernoulli", "tfidf"]

_TEXTBOOK: Final = {"alpha": 1.0, "word_pairs": False, "normalize_length": False}
_SCHEME_DEFAULTS: Final[dict[str, dict[str, Any]]] = {
    "multinomial": _TEXTBOOK,
    "bernoulli": _TEXTBOOK,
    "tfidf": _TEXTBOOK | {"normalize_length": True},
}


class ModelSettings(BaseModel):
    """The defaults are those of `adaptive`; `for_scheme` gives each scheme its own."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scheme: Scheme = "adaptive"
    tokens: TokenSettings = TokenSettings()
    alpha: float = Field(0.4, ge=1e-10, le=1e6)  # imagined sightings of every token in each class
    strongest: int | None = Field(None, ge=1, le=10**9)  # score by this many tokens only
    normalize_length: bool = True
    balance_classes: bool = False  # the trained prior is one half, whatever the share of spam
    min_df: int = Field(1, ge=1, le=10**9)  # a number of messages
    max_df: float = Field(1.0, gt=0, le=1)  # a share of the messages
    max_features: int | None = Field(None, ge=1, le=10**9)

    @classmethod
    def for_scheme(cls, scheme: str = "adaptive", **options: Any) -> Self:
        """Settings from the flat names of both classes, where None means the scheme's default."""
        chosen = _SCHEME_DEFAULTS.get(scheme, {}) | {k: v for k, v in options.items() if v is not None}
        tokens = {name: chosen.pop(name) for name in TokenSettings.model_fields if name in chosen}
        if tokens.get("jieba"):
            tokens["jieba_version"] = jieba_version()
        try:
            return cls.model_validate({"scheme": scheme, "tokens": tokens, **chosen})
        except ValidationError as error:
            raise InvalidInputError(first_fault(error)) from None


def first_fault(error: ValidationError) -> str:
    """Which field is wrong and why, without its value."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}"
