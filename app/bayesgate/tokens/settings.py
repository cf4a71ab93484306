"""The options that decide which tokens a message has. Every table records its own."""

from typing import Annotated, Final

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from bayesgate.errors import InvalidInputError

# Raise it with any change to the tokens of a reading, or to their order. What was learned under
# another version can no longer be subtracted.
TOKENIZER_VERSION: Final = 1
NO_JIEBA: Final = "jieba words need the rjieba package: install bayesgate with its extra, bayesgate[jieba]"


class TokenSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    word_pairs: bool = True
    body_only: bool = False
    origin: bool = True  # who sent the message and how
    hidden_text: bool = True
    stemming: bool = False
    stop_words: tuple[Annotated[str, StringConstraints(max_length=200)], ...] = Field((), max_length=100_000)
    jieba: bool = False
    # A record of the rjieba release that cut the words. `ModelSettings.for_scheme` fills it in.
    jieba_version: str | None = Field(None, max_length=50)


def jieba_version() -> str:
    from importlib import metadata

    try:
        return metadata.version("rjieba")
    except metadata.PackageNotFoundError:
        raise InvalidInputError(NO_JIEBA) from None
