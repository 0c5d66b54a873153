"""The ranges and choices of a search, from Hydra's grammar to Optuna's distributions."""

from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.types import Override, Transformer
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from wildlife_det.core.errors import UserError


class SearchSpace:
    """The options of a search: ``distributions`` for those that vary, and ``fixed`` values for the rest."""

    def __init__(self, overrides: Sequence[Override]) -> None:
        last = {override.get_key_element(): override for override in overrides}
        self.fixed = {
            key: each.get_value_element_as_str() for key, each in last.items() if not each.is_sweep_override()
        }
        self.distributions: dict[str, Any] = {key: _distribution(last[key]) for key in last if key not in self.fixed}

    def job(self, parameters: dict[str, Any]) -> list[str]:
        """The overrides of the trial that has these values."""
        return [f"{key}={value}" for key, value in (parameters | self.fixed).items()]

    def probes(self) -> list[list[str]]:
        """Jobs that between them hold every choice and both ends of every range, to check the options by."""
        values = {
            key: each.choices if isinstance(each, CategoricalDistribution) else (each.low, each.high)
            for key, each in sorted(self.distributions.items())
        }
        first = {key: choices[0] for key, choices in values.items()}
        return [self.job(first), *(self.job(first | {key: value}) for key in first for value in values[key][1:])]


def _distribution(override: Override) -> BaseDistribution:
    sweep: Any = override.value()
    try:
        if override.is_interval_sweep():
            numbers = {"low": sweep.start, "high": sweep.end}
        elif override.is_range_sweep() and not sweep.shuffle:
            numbers = {"low": sweep.start, "high": sweep.stop, "step": sweep.step}
        else:
            choices: Any = list(override.sweep_iterator(transformer=Transformer.encode))
            return CategoricalDistribution(choices)
        kind = IntDistribution if all(isinstance(number, int) for number in numbers.values()) else FloatDistribution
        return kind(**numbers, log=override.is_interval_sweep() and "log" in sweep.tags)
    except ValueError as error:
        raise UserError(f"{override.input_line} cannot be searched: {error}") from error
