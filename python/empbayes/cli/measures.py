"""The options that say where the estimates and their uncertainty come from."""

from __future__ import annotations

from argparse import Namespace
from itertools import chain
from typing import Any

from empbayes._support.checks import check_level
from empbayes.cli.computed import ConvertedParts, computed_estimates
from empbayes.cli.names import column_or_number, listed, number, resolve
from empbayes.data import Schema
from empbayes.data.count_likelihoods import BINOMIAL, DIFFERENCES, LIFTS, POISSON, CountLikelihood
from empbayes.data.counts import Counts
from empbayes.data.likelihoods import NORMAL, RATIOS
from empbayes.data.uncertainty import FORMS, check_form
from empbayes.streaming.arrow import ArrowParts

_COUNTS = ("successes", "trials", "events", "exposure")
_OPTIONS_FOR = {
    BINOMIAL: ("proportions", "one column each with --successes and --trials"),
    POISSON: ("rates", "one column each with --events and --exposure"),
    LIFTS: ("lifts", "two columns each with --successes and --trials"),
    DIFFERENCES: ("differences", "two columns each with --successes and --trials, without --lift"),
}
_UNCERTAINTY = tuple(chain(*FORMS))
_MAY_BE_NUMBERS = ("se", "variance", "margin", "df", "trials", "exposure")


class Measures:
    """An estimate with its uncertainty in one form, or counts."""

    def __init__(self, options: Namespace, schema: Schema | None) -> None:
        given = {
            role: name
            for role in ("estimate", *_UNCERTAINTY, *_COUNTS)
            if (name := vars(options).get(role)) is not None
        }
        if number(given.get("trials", "")) is not None:  # one number serves every arm
            arms = len(listed([given.get("successes", "")]))
            given["trials"] = ",".join([given["trials"]] * arms)
        self._counted = _counted(given, options, schema)
        if not self._counted:
            form = tuple(role for role in _UNCERTAINTY if role in given)
            check_form(form or ("se",))
            given = {"estimate": "estimate", **({} if form else {"se": "se"}), **given}
        self._given, self._df = given, options.df

        of_ratios = schema is not None and schema.likelihood is RATIOS
        self._options = {"log": True if of_ratios and options.log is None else options.log}
        if options.interval_level is not None:
            if given.keys().isdisjoint(["lower", "margin"]):
                raise ValueError("--interval-level is the level of --lower and --upper or --margin")
            self._options["level"] = check_level(options.interval_level)
        self.computed = not self._counted and ("se" not in given or bool(self._options["log"]))

    @property
    def anchors(self) -> dict[str, str]:
        """Numeric columns that the header must hold, by their options."""
        first = {
            role: listed([name])[0] if self._counted else name for role, name in self._given.items()
        }
        return {
            f"--{role}": name
            for role, name in first.items()
            if role not in _MAY_BE_NUMBERS or number(name) is None
        }

    def columns(self, names: list[str]) -> list[Any]:
        """The columns that they are read from, as the file spells them, and numbers."""
        found = self._resolved(names).values()
        return list(chain(*found) if self._counted else found)

    def arguments(self, names: list[str]) -> dict[str, Any]:
        """`estimate`, `se` and `df`, for a request."""
        estimates = computed_estimates("log" if self._options["log"] else "identity")
        if self._counted:
            arms = zip(*self._resolved(names).values(), strict=True)
            estimates = Counts.of(self._counted, tuple(chain(*arms)))
        elif not self.computed:
            return self._resolved(names)
        return {"estimate": estimates, "se": None, "df": column_or_number(self._df, "--df", names)}

    def parts(self, stored: ArrowParts) -> ArrowParts:
        if not self.computed:
            return stored
        return ConvertedParts(stored, self._resolved(stored.names), **self._options)

    def _resolved(self, names: list[str]) -> dict[str, Any]:
        def find(role: str, name: str) -> Any:
            how = column_or_number if role in _MAY_BE_NUMBERS else resolve
            return how(name, f"--{role}", names)

        if self._counted:
            return {
                role: [find(role, name) for name in listed([given])]
                for role, given in self._given.items()
            }
        return {
            role: find(role, name)
            for role, name in (self._given | {"df": self._df}).items()
            if name is not None
        }


def _counted(
    given: dict[str, str], options: Namespace, schema: Schema | None
) -> CountLikelihood | None:
    """The likelihood of the counts, if any were named."""
    fitted = None if schema is None else schema.likelihood
    arms = {len(listed([given[role]])) for role in _COUNTS if role in given}
    lift = vars(options).get("lift")
    counted: CountLikelihood | None = None
    if given.keys() == {"events", "exposure"} and arms == {1}:
        counted = POISSON
    elif given.keys() == {"successes", "trials"} and arms in ({1}, {2}):
        two_arms = LIFTS if lift or fitted in (LIFTS, LIFTS.approximation) else DIFFERENCES
        counted = BINOMIAL if arms == {1} else two_arms
    if arms and (counted is None or options.log):
        raise ValueError(
            "--successes and --trials take the place of --estimate, its uncertainty and --log, and "
            "both name one column (a proportion) or two (a difference); so do --events and "
            "--exposure, with one column each"
        )
    if lift and counted is not LIFTS:
        raise ValueError("--lift needs two columns each in --successes and --trials")
    for kind, (name, columns) in _OPTIONS_FOR.items():
        needed = fitted is kind or (fitted is kind.approximation and fitted is not NORMAL)
        if needed and counted is not kind:
            raise ValueError(f"the model is for {name}: name {columns}")
    if counted is not None and fitted not in (None, counted, counted.approximation):
        name = _OPTIONS_FOR[counted][0]
        raise ValueError(f"the model was not fitted on {name}, so it cannot score them")
    return counted
