"""Text to tokens. One tokenizer serves training, scoring, feedback and explanation."""

from typing import TYPE_CHECKING

from bayesgate.lazy import lazy_exports
from bayesgate.tokens.settings import TOKENIZER_VERSION, TokenSettings

if TYPE_CHECKING:
    from bayesgate.tokens.tokenizer import Tokenizer
    from bayesgate.tokens.tokens import TokenBatch, Tokens
else:
    __getattr__ = lazy_exports(
        __name__, {"Tokenizer": "tokenizer", "Tokens": "tokens", "TokenBatch": "tokens"}
    )

__all__ = ["TOKENIZER_VERSION", "TokenBatch", "TokenSettings", "Tokenizer", "Tokens"]
