"""The options of a model. They are fixed at training and recorded in its table."""

from typing import Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bayesgate.errors import InvalidInputError, describe_problems
from bayesgate.tokens.settings import TokenSettings, jieba_version
from bayesgate.tuning import SCHEME

SchemeName = Literal["adaptive", "multinomial", "bernoulli", "tfidf"]
# Raise it with any change to what a table's counts or totals mean.
SCHEME_VERSION: Final = 2
# Counts halve in about 70,000 reports: months at a busy site, and never noticed at a small one.
DEFAULT_DECAY: Final = 0.99999
# About 130 MB. A sweep leaves a tenth free, so that the next one is far off.
MOST_ROWS: Final = 2_000_000

# These schemes would let hidden words acquit, and take the lack of an origin for evidence.
_TEXTBOOK: Final = {"alpha": 1.0} | dict.fromkeys(
    ("word_pairs", "normalize_length", "origin", "hidden_text"), False
)
_SCHEME_DEFAULTS: Final[dict[str, dict[str, Any]]] = {
    "multinomial": _TEXTBOOK,
    "bernoulli": _TEXTBOOK,
    "tfidf": _TEXTBOOK | {"normalize_length": True},
}


class ModelSettings(BaseModel):
    """The defaults are those of `adaptive`; `for_scheme` gives each scheme its own."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scheme: SchemeName = "adaptive"
    tokens: TokenSettings = TokenSettings()
    alpha: float = Field(SCHEME.alpha, ge=1e-10, le=1e6)
    strongest: int | None = Field(None, ge=1, le=10**9)  # score by this many tokens only
    normalize_length: bool = True
    length_power: float = Field(SCHEME.length_power, ge=0, le=1)
    subject_share: float = Field(SCHEME.subject_share, ge=0, le=1)
    # Set in tables of releases up to 0.2.0, which learned to rely on Re:, details and all of the origin.
    free_tokens_acquit: bool = False
    balance_classes: bool = False  # the trained prior is one half, whatever the share of spam
    min_df: int = Field(1, ge=1, le=10**9)  # a number of messages
    max_df: float = Field(1.0, gt=0, le=1)  # a share of the messages
    max_features: int | None = Field(None, ge=1, le=10**9)

    @property
    def columns(self) -> tuple[str, ...]:
        return (
            "spam",
            "ham",
            *{"adaptive": ("spam_errors", "ham_errors"), "tfidf": ("idf",)}.get(self.scheme, ()),
        )

    @property
    def decaying_columns(self) -> int:
        """So many, from the first, are counts."""
        return 4 if self.scheme == "adaptive" else 2

    @property
    def drops_tokens(self) -> bool:
        return self.min_df > 1 or self.max_df < 1 or bool(self.max_features)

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
            raise InvalidInputError(describe_problems(error.errors())) from None
