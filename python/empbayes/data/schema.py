"""The columns that a model was fitted on, and so needs in order to score."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Label: TypeAlias = str | int | float | bool
Transform: TypeAlias = Literal["identity", "arcsine"]


@dataclass(frozen=True)
class Covariate:
    name: str
    levels: tuple[Label, ...] | None = None  # a category's labels, in the order of their codes
    auxiliary: bool = False  # asked for by the moments estimator; it gets no slope of its own


@dataclass(frozen=True)
class Schema:
    covariates: tuple[Covariate, ...] = ()  # auxiliary ones last
    groups: tuple[Label, ...] | None = None  # None without `by=`
    by: str | None = None  # the name of the column of groups, where it had one
    transform: Transform = "identity"  # arcsine: estimates are arcsin √p, results are for p
