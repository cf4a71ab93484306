"""Text to tokens. One tokenizer serves training, scoring, feedback and explanation."""

from app.tokens.settings import TokenSettings
from app.tokens.tokenizer import Tokenizer
from app.tokens.tokens import Tokens

__all__ = ["TokenSettings", "Tokenizer", "Tokens"]
