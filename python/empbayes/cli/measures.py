"""The options that say where the estimates and their uncertainty come from."""

from __future__ import annotations

from argparse import Namespace
from itertools import chain
from typing import Any

from empbayes._support.checks import check_level
from empbayes.cli.computed import ConvertedParts, CountedParts, computed_estimates
from empbayes.cli.names import column_or_number, listed, number, resolve
from empbayes.data import Schema
from empbayes.data.likelihoods import PROPORTIONS, RATIOS
from empbayes.data.uncertainty import FORMS, check_form
from empbayes.streaming.arrow import ArrowParts

_COUNTS = ("successes", "trials")
_UNCERTAINTY = tuple(chain(*FORMS))
_MAY_BE_NUMBERS = ("se", "variance", "margin", "df")


class Measures:
    """An estimate with its uncertainty in one form, or counts."""

    def __init__(self, options: Namespace, schema: Schema | None) -> None:
        given = {
            role: name
            for role in ("estimate", *_UNCERTAINTY, *_COUNTS)
            if (name := vars(options).get(role)) is not None
        }
        self._arms = _arms(given, options, schema)
        if not self._arms:
            form = tuple(role for role in _UNCERTAINTY if role in given)
            check_form(form or ("se",))
            given = {"estimate": "estimate", **({} if form else {"se": "se"}), **given}
        self._given, self._df, self._for_fit = given, options.df, schema is None

        of_ratios = schema is not None and schema.likelihood is RATIOS
        self._options = {"log": True if of_ratios and options.log is None else options.log}
        if options.interval_level is not None:
            if given.keys().isdisjoint(["lower", "margin"]):
                raise ValueError("--interval-level is the level of --lower and --upper or --margin")
            self._options["level"] = check_level(options.interval_level)
        self.computed = "se" not in given or bool(self._options["log"])

    @property
    def anchors(self) -> dict[str, str]:
        """Numeric columns that the header must hold, by their options."""
        return {
            f"--{role}": listed([name])[0] if self._arms else name
            for role, name in self._given.items()
            if role not in _MAY_BE_NUMBERS or number(name) is None
        }

    def columns(self, names: list[str]) -> list[Any]:
        """The columns that they are read from, as the file spells them, and numbers."""
        found = self._resolved(names).values()
        return list(chain(*found) if self._arms else found)

    def arguments(self, names: list[str]) -> dict[str, Any]:
        """`estimate`, `se` and `df`, for a request."""
        if not self.computed:
            return self._resolved(names)
        transform = "log" if self._options["log"] else "identity"
        estimates = computed_estimates(PROPORTIONS.transform if self._arms == 1 else transform)
        return {"estimate": estimates, "se": None, "df": column_or_number(self._df, "--df", names)}

    def parts(self, stored: ArrowParts) -> ArrowParts:
        if not self.computed:
            return stored
        found = self._resolved(stored.names)
        if self._arms:
            return CountedParts(stored, **found, for_fit=self._for_fit)
        return ConvertedParts(stored, found, **self._options)

    def _resolved(self, names: list[str]) -> dict[str, Any]:
        if self._arms:
            return {
                role: [resolve(name, f"--{role}", names) for name in listed([given])]
                for role, given in self._given.items()
            }
        return {
            role: (column_or_number if role in _MAY_BE_NUMBERS else resolve)(
                name, f"--{role}", names
            )
            for role, name in (self._given | {"df": self._df}).items()
            if name is not None
        }


def _arms(given: dict[str, str], options: Namespace, schema: Schema | None) -> int:
    """How many pairs of counts there are: 0, 1 or 2."""
    arms = {len(listed([given[role]])) for role in _COUNTS if role in given}
    if arms and (given.keys() != set(_COUNTS) or options.log or arms not in ({1}, {2})):
        raise ValueError(
            "--successes and --trials take the place of --estimate, its uncertainty and --log, and "
            "both name one column (a proportion) or two (a difference)"
        )
    if schema is not None and (schema.likelihood is PROPORTIONS) != (arms == {1}):
        raise ValueError(
            "the model was not fitted on proportions, so it cannot score them"
            if arms == {1}
            else "the model is for proportions: name one column each with --successes and --trials"
        )
    return max(arms, default=0)
