"""Several methods, each read once and then fitted to many versions of the same rows."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.checks import check_bounds, check_count
from empbayes._support.progress import progress_bar
from empbayes.api import FitOptions
from empbayes.data import Dataset, Table, read_table
from empbayes.fitting.methods import Recipe, recipe
from empbayes.fitting.pipeline import fit_model
from empbayes.fitting.symmetry import check_symmetric
from empbayes.model.posterior import Posterior
from empbayes.model.sampling import Seed, generator

Result = TypeVar("Result")

_MOST_DRAWS = 1_000_000
_COLUMNS = ("data", "covariates", "categorical", "by", "weights", "df")
_RECIPE = ("method", "moments", "shape")
_OWN_OPTIONS = sorted({"name", *FitOptions.__annotations__} - {"data", "threads", "progress"})


@dataclass(frozen=True)
class Refitter:
    """A method, with the rows as it reads them. Counts stay on their transformed scale."""

    name: str
    table: Table
    recipe: Recipe
    symmetric: bool
    bounds: tuple[float, float] | None
    transform: str  # of the rows as given

    @staticmethod
    def read(estimate: object, se: object, options: Mapping[str, Any]) -> Refitter:
        chosen = recipe(
            options.get("method", "close"), options.get("moments"), options.get("shape")
        )
        columns = {name: options.get(name) for name in _COLUMNS}
        table = read_table(estimate, se, auxiliary=chosen.moments.columns, **columns)
        bounds = check_bounds(options.get("bounds"), table.schema.transform)
        return Refitter(
            options.get("name", chosen.name),
            replace(table, schema=replace(table.schema, transform="identity")),
            chosen,
            check_symmetric(options.get("symmetric", False), table.schema, chosen.moments, bounds),
            bounds,
            table.schema.transform,
        )

    def shrink(
        self, estimate: Floats, se: Floats, threads: int = 1, progress: bool | None = False
    ) -> Posterior:
        dataset = Dataset.of(replace(self.table, estimate=estimate, se=se), progress)
        model = fit_model(
            dataset, self.recipe, symmetric=self.symmetric, bounds=self.bounds, threads=threads
        )
        return model.posterior_of(dataset, threads=threads or None)


def check_options(function: str, options: Mapping[str, object]) -> None:
    """Refuse what `shrink` does not take, as Python would."""
    for name in options.keys() - FitOptions.__annotations__.keys():
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def refitters(
    estimate: object, se: object, methods: object, usual: Sequence[str], options: Mapping[str, Any]
) -> list[Refitter]:
    """`options` apply to every method, but for method, moments and shape, which add one more."""
    entries = _entries(usual if methods is None else methods)
    extra = {name: options[name] for name in _RECIPE if options.get(name) is not None}
    if extra and extra not in entries:
        entries.append(extra)
    if not entries:
        raise ValueError("methods is empty")
    shared = {name: value for name, value in options.items() if name not in _RECIPE}
    compared = [Refitter.read(estimate, se, {**shared, **entry}) for entry in entries]
    names = [refitter.name for refitter in compared]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(
                f"methods has two entries called {name!r}: give each a name, as in "
                "methods={'plain': 'close', 'adjusted': {'covariates': ['x']}}"
            )
    return compared


def _entries(methods: object) -> list[dict[str, Any]]:
    if isinstance(methods, Mapping):
        return [{**_entry(method), "name": name} for name, method in methods.items()]
    if isinstance(methods, list | tuple):
        return [_entry(method) for method in methods]
    return [_entry(methods)]


def _entry(method: object) -> dict[str, Any]:
    if isinstance(method, str):
        return {"method": method}
    if not isinstance(method, Mapping):
        raise ValueError(f"methods must hold names or dicts of options; got {method!r}")
    for name in method:
        if name not in _OWN_OPTIONS:
            raise ValueError(
                f"methods has the option {name!r}; a method may set {', '.join(_OWN_OPTIONS)}"
            )
    return dict(method)


def check_draws(draws: int, least: int) -> None:
    if check_count("draws", draws, least) > _MOST_DRAWS:
        raise ValueError(f"draws must be at most {_MOST_DRAWS:,}; got {draws}")


def run_draws(
    work: Callable[[np.random.Generator], Result],
    draws: int,
    rng: Seed,
    threads: int,
    progress: bool | None,
) -> Iterator[Result]:
    """Each draw's result, in order. A draw has its own stream, so threads change no bit."""
    seeds = np.random.SeedSequence(generator(rng).integers(2**63, size=2).tolist())
    workers = min(threads or _cores(), draws)
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        with progress_bar("Refitting", "draws", total=draws, show=progress) as advance:
            for done in range(draws):
                while len(pending) < min(2 * workers, draws - done):
                    pending.append(pool.submit(work, np.random.default_rng(seeds.spawn(1)[0])))
                yield pending.popleft().result()
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
