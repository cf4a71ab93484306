"""Compile or load every kernel of the tokenizer and the model, so that no request waits for one."""

from bayesgate.mail.reading import Reading
from bayesgate.model.model import Model
from bayesgate.model.scorer import strongest_of
from bayesgate.model.settings import ModelSettings
from bayesgate.tokens import Tokens


def warm_up() -> None:
    reading = Reading(text=b"warm up", links=b"//example.com")
    for settings in (ModelSettings(), ModelSettings.for_scheme("tfidf")):
        model = Model(settings)
        for tokens in (model.tokenizer.tokenize(reading), Tokens.from_names({"warm": 1})):
            lesson = model.learn(tokens, True)
            strongest_of(tokens, model.scorer().explain(tokens)[0], 1)
            model.unlearn(tokens, True, lesson)
