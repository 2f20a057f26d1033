"""`Spec`: the model to fit. Every function that fits one does so through it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from empbayes._support.checks import check_choice
from empbayes.data import Batch, Dataset, Source
from empbayes.data.count_likelihoods import COUNT_LIKELIHOODS
from empbayes.data.likelihoods import NORMAL, RATIOS, Likelihood
from empbayes.data.reporting import ALL_ROWS
from empbayes.fitting.methods import DEFAULT, METHODS, moments_of, name_of
from empbayes.fitting.moments.base import Moments
from empbayes.fitting.moments.constant import Constant
from empbayes.fitting.moments.spline import Spline
from empbayes.fitting.options import Options
from empbayes.fitting.pipeline import fit_model
from empbayes.fitting.shapes.base import Shape
from empbayes.fitting.shapes.fixed import Flat
from empbayes.fitting.shapes.names import shape_of
from empbayes.fitting.shapes.smooth_npmle import SmoothNpmle
from empbayes.fitting.small_counts import warn_of_small_counts
from empbayes.model.model import Model

# The arguments of `shrink` by their part; `Options` has the rest.
PARTS = ("method", "moments", "shape")
COLUMNS = ("covariates", "categorical", "by", "weights", "df")


class Spec(NamedTuple):
    name: str  # for people
    moments: Moments
    shape: Shape
    options: Options
    likelihood: Likelihood | None = None  # the input's, once the spec is adapted to it

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> Spec:
        """From a call's arguments by name. One that is absent has its default."""
        name = check_choice("method", arguments.get("method", DEFAULT), METHODS)
        given = arguments.get("moments"), arguments.get("shape")
        moments = moments_of(METHODS[name][0] if given[0] is None else given[0])
        shape = shape_of(METHODS[name][1] if given[1] is None else given[1])
        if any(part is not None for part in given):
            name = f"{name_of(moments)} moments, {name_of(shape)} shape"
        return Spec(name, moments, shape, Options.of(arguments))

    @property
    def is_default(self) -> bool:
        """Whether the parts are the default method's own, however they were asked for."""
        parts = zip((self.moments, self.shape), METHODS[DEFAULT], strict=True)
        return all(name_of(part) == name and _has_usual_options(part) for part, name in parts)

    @property
    def is_averaged(self) -> bool:
        """Whether the parts are the default method's, with any options."""
        return isinstance(self.moments, Spline) and isinstance(self.shape, SmoothNpmle)

    @property
    def exact(self) -> tuple[Likelihood, ...]:
        """The likelihoods of counts that it fits as they are. It takes the others as normal."""
        if not (
            isinstance(self.moments, Spline | Constant) and isinstance(self.shape, SmoothNpmle)
        ):
            return ()
        unbounded = self.options.bounds is None  # two arms' prior is of their odds ratio
        return tuple(each for each in COUNT_LIKELIHOODS if unbounded or not each.two_arms)

    def columns(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments with which `open_dataset` or `read_table` reads the rows for this fit."""
        given = {name: arguments.get(name) for name in ("estimate", "se", "data", *COLUMNS)}
        return {**given, "auxiliary": self.moments.columns}

    def adapted(self, dataset: Dataset, source: Source[Batch]) -> Spec:
        """With all that the rows decide settled, so that refits to noisy copies of them keep it."""
        if self.likelihood is not None:
            return self
        schema, moments, shape = dataset.schema, self.moments, self.shape
        options = self.options.adapted(schema, moments).pooling(dataset.lumps)
        counted = dataset.counted
        if counted and counted is not schema.likelihood and not isinstance(shape, Flat):
            warn_of_small_counts(counted, source)
        conflicts = {
            "a method other than the default": not self.is_averaged,
            "counts": counted is not None and schema.likelihood is not NORMAL,
        }
        if found := [name for name in conflicts if conflicts[name]]:
            if options.se_from_estimate:
                raise ValueError(f"se_from_estimate=True cannot be combined with {found[0]}")
            options = options._replace(se_from_estimate=False)
        options = _with_z_scores(options, self.is_averaged, schema.likelihood)
        return Spec(
            DEFAULT if self.is_default else self.name, moments, shape, options, schema.likelihood
        )

    def fit(self, dataset: Dataset, threads: int = 0) -> Model:
        with dataset.watched() as source:
            name, moments, shape, options, _ = self.adapted(dataset, source)
            return fit_model(dataset, source, name, moments, shape, options, threads)


def _with_z_scores(options: Options, averaged: bool, likelihood: Likelihood) -> Options:
    """Only the default's fit to estimates with a z-score can allow for a threshold or a null."""
    if averaged and likelihood in (NORMAL, RATIOS):
        return options.mirrored()
    cause = "counts" if likelihood not in (NORMAL, RATIOS) else "a method other than the default"
    if options.reported is not None and options.reported.z != 0:
        raise ValueError(f"reported cannot be combined with {cause}")
    if options.empirical_null:
        raise ValueError(f"empirical_null=True cannot be combined with {cause}")
    return options._replace(reported=ALL_ROWS)


def _has_usual_options(part: object) -> bool:
    """A dataclass keeps its defaults on the class. An option may be an array, so types go first."""
    pairs = ((value, getattr(type(part), name)) for name, value in vars(part).items())
    return all(type(value) is type(usual) and value == usual for value, usual in pairs)
