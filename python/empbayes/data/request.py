"""Which column plays which part: the arguments of a call, sorted out but not yet read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from empbayes._support.checks import check_choice
from empbayes._support.errors import warn
from empbayes._support.faults import brief
from empbayes.data import frames
from empbayes.data.columns import as_array, is_scalar, look_up, refuse_several
from empbayes.data.count_likelihoods import CountLikelihood
from empbayes.data.counts import Counts
from empbayes.data.estimates import Estimates
from empbayes.data.labels import split
from empbayes.data.likelihoods import LIKELIHOODS, NORMAL, Likelihood
from empbayes.data.schema import Schema

MOST_COVARIATES = 1000


@dataclass(frozen=True)
class Wanted:
    """A covariate to read."""

    name: str
    column: Any
    categorical: bool | None  # None: as the column's type says
    auxiliary: bool = False
    signed: bool = True  # may be negative

    @property
    def argument(self) -> str:
        return f"covariate {self.name!r}"


@dataclass(frozen=True)
class NotNegative:
    """An auxiliary column in which a negative value is an error."""

    column: Any


@dataclass(kw_only=True, slots=True)
class Request:
    """Each column is a name in the data, or the values themselves."""

    estimate: Any
    se: Any
    covariates: tuple[Wanted, ...] = ()
    by: tuple[Any, ...] = ()
    weights: Any = None
    df: Any = None
    likelihood: Likelihood = NORMAL
    # Counts, which give the estimate and se; `likelihood` is theirs, or approximates it.
    counted: CountLikelihood | None = None
    tallies: tuple[Any, ...] = ()
    variance: float = 0.0  # of one value, where an se of 0 is known to come from ties

    def groups(self) -> dict[str, Any]:
        return named_columns("by", self.by)

    def columns(self) -> dict[str, Any]:
        """Every column, under the name that messages give it."""
        columns = {"estimate": self.estimate, "se": self.se}
        if self.counted is not None:
            columns = dict(zip(self.counted.arguments, self.tallies, strict=True))
        for wanted in self.covariates:
            columns[wanted.argument] = wanted.column
        if self.by:
            columns |= self.groups()
        if self.weights is not None:
            columns["weights"] = self.weights
        if self.df is not None:
            columns["df"] = self.df
        return columns


def make_request(
    estimate: Any,
    se: Any,
    data: Any,
    covariates: Any = None,
    categorical: Any = None,
    auxiliary: Mapping[str, Any] | None = None,
    by: Any = None,
    weights: Any = None,
    df: Any = None,
    schema: Schema | None = None,
    exact: Collection[Likelihood] = (),
) -> Request:
    """`data` is used for its columns' names and lengths alone. A request stands as it is.

    Counts keep their likelihood if it is among the `exact` ones, or is the schema's.
    """
    if isinstance(estimate, Request):
        return _made_exact(estimate, exact)
    likelihood, counts = NORMAL, estimate if isinstance(estimate, Counts) else None
    if isinstance(estimate, Estimates):
        if se is not None:
            raise ValueError(f"se must be left out: the {type(estimate).__name__} holds its own")
        likelihood = LIKELIHOODS[check_choice("transform", estimate.transform, LIKELIHOODS)]
        if estimate.caveat and schema is None:
            warn(estimate.caveat)
        origin = estimate.origin
        estimate, se, df = estimate.estimate, estimate.se, estimate.df if df is None else df
        if counts is not None:
            estimate = counts.columns[0]
        if origin.library == "pandas" and np.ndim(estimate) == 1:  # for the check of indexes
            estimate = frames.Origin("pandas", origin.index).frame({"estimate": estimate})[
                "estimate"
            ]
    elif data is not None:
        estimate = "estimate" if estimate is None else estimate
        se = "se" if se is None else se
    elif estimate is None or se is None:
        hint = "; a data frame goes in data=" if frames.is_frame(estimate) else ""
        raise ValueError(f"estimate and se are both required{hint}")
    refuse_several(estimate, "estimate")
    refuse_several(se, "se")

    if counts is not None and df is not None and likelihood is not NORMAL:
        raise ValueError("df must be left out: the standard errors of counts are not estimated")

    request = Request(estimate=estimate, se=se, weights=weights, df=df, likelihood=likelihood)
    if counts is not None:
        if data is None and isinstance(estimate, str):
            raise ValueError(
                f"{counts.likelihood.arguments[0]} is the name {estimate!r}, which needs data="
            )
        request.counted, request.tallies = counts.likelihood, (estimate, *counts.columns[1:])
        request = _made_exact(request, exact if schema is None else [schema.likelihood])
    given: list[tuple[str, Any]] = []
    named: list[bool] = []
    if covariates is not None or by is not None:
        values = look_up(estimate, "estimate", data)
        rows = 1 if is_scalar(values) else len(values)
    if covariates is not None:
        _refuse_names(covariates, "covariates", data, rows)
        given, named = _covariates(covariates, data, rows)
    if by is not None:
        _refuse_names(by, "by", data, rows)
        if isinstance(by, str) and data is None and schema is None:
            raise ValueError(f"by is the name {by!r}, which needs data=")
        request.by = group_columns(by, data)
    if schema is None:
        request.covariates = _for_fitting(given, categorical, auxiliary or {})
        return request

    if request.likelihood is not schema.likelihood:
        if isinstance(schema.likelihood, CountLikelihood):
            raise ValueError(
                f"the model is of counts: it scores only {schema.likelihood.made_by}, without df"
            )
        raise ValueError(
            f"the model was fitted on the {schema.likelihood.transform} scale, and these estimates "
            f"are on the {likelihood.transform} scale: it scores only {schema.likelihood.made_by}"
        )
    if given or schema.covariates:
        request.covariates = _for_scoring(given, named, data, schema)
    if request.by and schema.groups is None:
        raise ValueError("by was given, but the model was fitted without groups")
    if not request.by and schema.groups is not None:
        if data is None or schema.by is None:
            raise ValueError("by is required: the model was fitted by group")
        whole = schema.by in frames.column_names(data)
        request.by = tuple(_in_data(n, data) for n in ([schema.by] if whole else split(schema.by)))
    return request


def _made_exact(request: Request, exact: Collection[Likelihood]) -> Request:
    if request.counted is None or request.counted not in exact or request.df is not None:
        return request
    return replace(request, likelihood=request.counted)


def name_of(column: Any) -> str | None:
    name = column if isinstance(column, str) else getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def _names_as_list(given: Any, data: Any) -> Any:
    """Names of columns in another container, such as `frame.columns`, become a list."""
    if data is None or hasattr(given, "iloc") or getattr(given, "ndim", None) != 1:
        return given
    known = frames.column_names(data)
    named = len(given) <= len(known) and all(isinstance(n, str) and n in known for n in given)
    return list(map(str, given)) if named and len(given) else given


def _lists_columns(given: Any, data: Any) -> bool:
    """Whether this is a list of names or of arrays, rather than of values or of rows."""
    return isinstance(given, list | tuple) and all(
        data is not None if isinstance(item, str) else np.ndim(item) == 1 and hasattr(item, "shape")
        for item in given
    )


def _refuse_names(given: Any, argument: str, data: Any, rows: int) -> None:
    """Without data, a list of text that is too short to be labels was meant as names."""
    listed = data is None and isinstance(given, list | tuple) and 0 < len(given) < rows
    if listed and all(isinstance(item, str) for item in given):
        raise ValueError(
            f"{argument} has length {len(given)}, but estimate has length {rows}: if "
            f"{brief(list(given))} names columns, pass the table that holds them as data="
        )


def _covariates(given: Any, data: Any, rows: int) -> tuple[list[tuple[str, Any]], list[bool]]:
    """Pairs (name, column), and whether the caller chose each name."""
    if isinstance(given, Mapping) or frames.is_frame(given):
        names = frames.column_names(given)
        _check_names([str(name) for name in names])
        return [(str(name), given[name]) for name in names], [True] * len(names)
    given = _names_as_list(given, data)
    if isinstance(given, str) and data is None and rows > 1:
        raise ValueError(f"covariates is the name {given!r}, which needs data=")
    if _lists_columns(given, data):
        columns = list(given)
    elif is_scalar(given) or frames.library_of(given) is not None:
        columns = [given]
    else:
        array = as_array(given, "covariates")
        if array.ndim not in (1, 2):
            found = f"shape {array.shape}" if array.ndim else type(given).__name__
            raise ValueError(f"covariates must be 1-D or 2-D; got {found}")
        if array.ndim == 1:
            array = array[None, :] if rows == 1 else array[:, None]
        if len(array) != rows:
            raise ValueError(
                f"covariates has length {len(array)}, but estimate has length {rows}: "
                "give one row per estimate, or names and data="
            )
        columns = list(array.T[: MOST_COVARIATES + 1])
    own = [None if data is None and is_scalar(column) else name_of(column) for column in columns]
    names = [name or f"x{position}" for position, name in enumerate(own)]
    _check_names(names)
    return list(zip(names, columns, strict=True)), list(map(bool, own))


def _check_names(names: list[str]) -> None:
    if len(names) > MOST_COVARIATES:
        raise ValueError(f"covariates has more than {MOST_COVARIATES} columns, which is the limit")
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"covariates has more than one column named {twice!r}")


def group_columns(by: Any, data: Any) -> tuple[Any, ...]:
    if isinstance(by, Mapping) or frames.is_frame(by):
        return tuple(by[name] for name in frames.column_names(by))
    if isinstance(by, np.ndarray) and by.ndim == 2:
        return tuple(by.T)
    by = _names_as_list(by, data)
    return tuple(by) if _lists_columns(by, data) and len(by) else (by,)


def named_columns(argument: str, columns: tuple[Any, ...]) -> dict[str, Any]:
    """The columns of one argument, under the names that messages give them."""
    return {
        f"{argument}[{at}]" if len(columns) > 1 else argument: c for at, c in enumerate(columns)
    }


def _for_fitting(
    given: list[tuple[str, Any]], categorical: Any, auxiliary: Mapping[str, Any]
) -> tuple[Wanted, ...]:
    names = [name for name, _ in given]
    if categorical is None:
        categorical = ()
    elif isinstance(categorical, str) or not isinstance(categorical, Iterable):
        categorical = (categorical,)
    marked = set()
    for item in categorical:
        position = isinstance(item, int | np.integer) and not isinstance(item, bool)
        name = names[item] if position and 0 <= item < len(names) else item
        if not isinstance(name, str) or name not in names:
            raise ValueError(
                f"categorical must name covariates, or give their positions; got {item!r}, "
                f"and the covariates are {brief(names)}"
            )
        marked.add(name)
    return (
        *(Wanted(name, column, True if name in marked else None) for name, column in given),
        *(_auxiliary(name, column) for name, column in auxiliary.items()),
    )


def _auxiliary(name: str, column: Any) -> Wanted:
    if isinstance(column, NotNegative):
        return Wanted(name, column.column, False, auxiliary=True, signed=False)
    return Wanted(name, column, False, auxiliary=True)


def _for_scoring(
    given: list[tuple[str, Any]], named: list[bool], data: Any, schema: Schema
) -> tuple[Wanted, ...]:
    needed = list(dict.fromkeys(covariate.name for covariate in schema.covariates))
    if not needed:
        raise ValueError("covariates were given, but the model was fitted without any")
    columns = _matched(given, named, needed, len(schema.predictors))
    lacking = [name for name in needed if name not in columns]
    if lacking and data is None:
        raise ValueError(f"the model needs the covariates {brief(lacking)}: pass them, or data=")
    columns |= {name: _in_data(name, data) for name in lacking}
    return tuple(
        Wanted(each.name, columns[each.name], each.levels is not None, each.auxiliary)
        for each in schema.covariates
    )


def _matched(
    given: list[tuple[str, Any]], named: list[bool], needed: list[str], predictors: int
) -> dict[str, Any]:
    """The columns under the model's names: by name, or by position where a side has no name."""
    own = [name for (name, _), chosen in zip(given, named, strict=True) if chosen]
    free = [name for name in own if name not in needed]
    source = {name: name if name in own else frames.find_name(name, free) for name in needed}
    target = {found: name for name, found in source.items() if found is not None}
    others = [at for at, (name, _) in enumerate(given) if name not in target]
    if not others or (target and all(source[name] for name in needed[:predictors])):
        return {target[name]: column for name, column in given if name in target}

    for at, (name, _) in enumerate(given):
        wanted = needed[at] if at < len(needed) else None
        unnamed = not named[at] or name == str(at) or wanted in (f"x{at}", str(at))
        if target[name] != wanted if name in target else not unnamed:
            raise ValueError(
                f"covariates has {name!r} in place {at}, but the model needs {brief(needed)}: "
                "use those names, or pass arrays without names in that order"
            )
    if len(given) not in (predictors, len(needed)):
        raise ValueError(
            f"covariates has {len(given)} columns, but the model needs {brief(needed)}"
        )
    return {name: column for name, (_, column) in zip(needed, given, strict=False)}


def _in_data(name: str, data: Any) -> Any:
    """A name from the fit, as `data` spells it."""
    return frames.find_name(name, frames.column_names(data)) or name
