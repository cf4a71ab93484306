"""Compile or load every kernel of the tokenizer and the model, so that no request waits for one."""

from bayesgate.mail.reading import Reading
from bayesgate.model.model import Model
from bayesgate.model.settings import ModelSettings
from bayesgate.tokens import Tokens


def warm_up() -> None:
    model = Model(ModelSettings())
    for tokens in (model.tokenizer.tokenize(Reading(text=b"warm up")), Tokens.from_names({"warm": 1})):
        model.unlearn(tokens, True, model.learn(tokens, True))
        model.scorer().evidence(tokens)
