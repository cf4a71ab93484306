"""The options that decide which tokens a message has. Every table records its own."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints


class TokenSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    word_pairs: bool = True
    body_only: bool = False
    stemming: bool = False
    stop_words: tuple[Annotated[str, StringConstraints(max_length=200)], ...] = Field((), max_length=100_000)
    jieba: bool = False
    # A record of the rjieba release that cut the words. `ModelSettings.for_scheme` fills it in.
    jieba_version: str | None = Field(None, max_length=50)
