"""The schemes by name."""

from typing import Final

from bayesgate.model.adaptive import Adaptive
from bayesgate.model.scheme import Scheme
from bayesgate.model.settings import ModelSettings, SchemeName
from bayesgate.model.textbook import Bernoulli, Multinomial, TfIdf

_SCHEMES: Final[dict[SchemeName, type[Scheme]]] = {
    "adaptive": Adaptive,
    "multinomial": Multinomial,
    "bernoulli": Bernoulli,
    "tfidf": TfIdf,
}


def scheme_of(settings: ModelSettings) -> Scheme:
    return _SCHEMES[settings.scheme](settings)
