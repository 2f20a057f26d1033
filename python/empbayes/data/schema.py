"""The columns that a model was fitted on, and so needs in order to score."""

from dataclasses import dataclass
from functools import cached_property

from empbayes.data.labels import Label, Matcher
from empbayes.data.likelihoods import NORMAL, Likelihood


@dataclass(frozen=True)
class Covariate:
    name: str
    levels: tuple[Label, ...] | None = None  # a category's labels, in the order of their codes
    auxiliary: bool = False  # asked for by the moments estimator; it gets no slope of its own

    @property
    def column_names(self) -> list[str]:
        """In a regression: a category has a column for each level but its first."""
        if self.levels is None:
            return [self.name]
        return [f"{self.name}[{level}]" for level in self.levels[1:]]


@dataclass(frozen=True)
class Schema:
    covariates: tuple[Covariate, ...] = ()  # auxiliary ones last
    groups: tuple[Label, ...] | None = None  # None without `by=`
    by: str | None = None  # the name of the column of groups, where it had one
    likelihood: Likelihood = NORMAL
    new_levels: bool = False  # rows may hold categories that it lacks, coded as NEW_LEVEL

    @property
    def predictors(self) -> tuple[Covariate, ...]:
        """The covariates that are not auxiliary."""
        return tuple(each for each in self.covariates if not each.auxiliary)

    @cached_property
    def matchers(self) -> list[Matcher]:
        """For each covariate's labels, and last for the groups'."""
        labels = [*(each.levels for each in self.covariates), self.groups]
        return [Matcher(known or ()) for known in labels]
