"""Text to tokens. One tokenizer serves training, scoring, feedback and explanation."""

from bayesgate.tokens.settings import TokenSettings
from bayesgate.tokens.tokenizer import Tokenizer
from bayesgate.tokens.tokens import Tokens

__all__ = ["TokenSettings", "Tokenizer", "Tokens"]
