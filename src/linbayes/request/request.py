"""The frozen description of a run, which every interface builds and the engine carries out."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from linbayes.core.checking import require_choice, several
from linbayes.core.declaration import Declaration
from linbayes.core.errors import LinbayesError, PriorError
from linbayes.core.priors import OTHERS, SLOPES_ONLY, Flat, G, Prior, is_on_sd
from linbayes.core.wording import quoted
from linbayes.language.priors import (
    parse_correlation_prior,
    parse_errors,
    parse_model_prior,
    parse_noise_prior,
    parse_prior,
)
from linbayes.likelihoods.normal import NormalErrors
from linbayes.likelihoods.protocol import Likelihood
from linbayes.request.keywords import RequestOptions
from linbayes.request.limited import checked_limit, checked_quantiles
from linbayes.request.option import Settings
from linbayes.request.reading import Reading
from linbayes.request.sampling import Sampling


class TargetedPrior(NamedTuple):
    """A prior with what it covers: a coefficient, a term or `OTHERS`."""

    target: str
    prior: Prior

    def __str__(self) -> str:
        return str(self.prior) if self.target == OTHERS else f"{self.target}: {self.prior}"


class Request(Settings, keywords=RequestOptions):
    """Everything about a fit but its data. Coefficients that no prior covers are flat."""

    formula: str
    reading: Reading = Reading()
    sampling: Sampling = Sampling()

    def __post_init__(self) -> None:
        if not isinstance(self.formula, str):
            raise LinbayesError(f"formula must be text, not {type(self.formula).__name__}.")
        super().__post_init__()
        given = self.prior.items() if isinstance(self.prior, Mapping) else several(self.prior)
        errors = self.errors if isinstance(self.errors, Likelihood | None) else parse_errors(str(self.errors))
        self._set(
            prior=tuple(map(_targeted, given)),
            noise_prior=self.noise_prior and parse_noise_prior(str(self.noise_prior)),
            group_prior=self.group_prior and parse_noise_prior(str(self.group_prior)),
            correlation_prior=self.correlation_prior and parse_correlation_prior(str(self.correlation_prior)),
            errors=None if errors == NormalErrors() else errors,
            model_prior=self.model_prior and parse_model_prior(str(self.model_prior)),
            g=G(self.g).g,
            censored_below=checked_limit("censored_below", self.censored_below),
            censored_above=checked_limit("censored_above", self.censored_above),
            quantile=checked_quantiles(self.quantile),
        )

    @classmethod
    def of(cls, formula: str, options: Mapping[str, Any]) -> "Request":
        """From keywords as users write them. The reverse of `keywords`."""

        def part(record: type[Settings]) -> dict[str, Any]:
            return {name: value for name, value in options.items() if name in record.options}

        for name in options:
            require_choice("option", name, cls.options | Reading.options | Sampling.options)
        return cls(formula, Reading(**part(Reading)), Sampling(**part(Sampling)), **part(cls))

    @classmethod
    def from_plain(cls, formula: str, options: Mapping[str, Any]) -> "Request":
        """From `keywords` as a saved fit holds them."""
        return cls.of(formula, {name: _with_declarations(value) for name, value in options.items()})

    @property
    def keywords(self) -> dict[str, Any]:
        """All the options that differ from their defaults."""
        return self.given() | self.sampling.given() | self.reading.given()

    @property
    def command(self) -> str:
        """The function, and the command, that takes these keywords."""
        return "select" if self.model_prior else "fit"

    @property
    def likelihood(self) -> Likelihood:
        return self.errors or NormalErrors()

    @property
    def sides(self) -> dict[str, str]:
        """The terms of the matrices that it needs besides [1 X y], by their keys in `DesignRows.side`."""
        limits = {name: getattr(self, name) for name in ("censored_below", "censored_above")}
        own = {name: f"0 + I({limit})" for name, limit in limits.items() if isinstance(limit, str)}
        return self.likelihood.sides | own | ({"sigma_by": self.sigma_by} if self.sigma_by else {})

    def without_priors(self) -> "Request":
        """The same under the default priors, apart from any shrinkage and those on SDs."""
        kept = tuple(
            (target, p if isinstance(p, SLOPES_ONLY) or is_on_sd(target) else Flat())
            for target, p in self.prior
        )
        return self.but(prior=kept, noise_prior=None)


def _with_declarations(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(_with_declarations, value)) if isinstance(value, list) else value
    (family, name), *settings = value.items()
    if (family, name) not in Declaration.known:
        raise LinbayesError(f"it uses the {family} {quoted(name)}, which this program lacks")
    return Declaration.known[family, name](**dict(settings))


def _targeted(given: object) -> TargetedPrior:
    match given:
        case str():
            return TargetedPrior(*parse_prior(given))
        case Prior():
            return TargetedPrior(OTHERS, given)
        case (target, str() as prior) if is_on_sd(str(target)):
            return TargetedPrior(str(target), parse_noise_prior(prior))
        case (target, str() | Prior() as prior):
            return TargetedPrior(str(target), _targeted(prior).prior)
    raise PriorError(
        f'A prior is text such as "normal(mean=0, sd=10)", or lb.Normal(...), not {quoted(given)}.'
    )
