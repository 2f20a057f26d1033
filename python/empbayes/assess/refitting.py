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
from empbayes._support.progress import progress_bar
from empbayes.data import Dataset, Table, read_table
from empbayes.data.reporting import ALL_ROWS, Beyond
from empbayes.data.samples import Samples
from empbayes.fitting.options import Options
from empbayes.fitting.spec import COLUMNS, PARTS, Spec
from empbayes.model.model import Model, revise
from empbayes.model.posterior import Posterior
from empbayes.model.sampling import Seed, generator

Result = TypeVar("Result")

MOST_DRAWS = 1_000_000
_OWN_OPTIONS = sorted(["name", *PARTS, *COLUMNS, *Options._fields])


@dataclass(frozen=True)
class Refitter:
    """A method, adapted to the rows as it reads them."""

    name: str
    table: Table
    spec: Spec

    @staticmethod
    def read(arguments: Mapping[str, Any], *, exact: bool = False) -> Refitter:
        """Counts are taken as normal, unless `exact` and the method can do better."""
        spec = Spec.of(arguments)
        table = read_table(**spec.columns(arguments), exact=spec.exact if exact else ())
        dataset = Dataset(table)
        adapted = spec.adapted(dataset, dataset.source)
        return Refitter(arguments.get("name", spec.name), table, adapted)

    def restricted(self, reported: Beyond | None) -> Refitter:
        """For rows past another threshold, if the method allows for one."""
        if reported is None or self.spec.options.reported == ALL_ROWS:
            return self
        options = self.spec.options._replace(reported=reported)
        return replace(self, spec=self.spec._replace(options=options.mirrored()))

    def shrink(
        self, estimate: Floats, se: Floats, threads: int = 1, progress: bool | None = False
    ) -> Posterior[Model]:
        """The model that `shrink` fits, with its results left on the scale of the estimates."""
        table = replace(self.table, estimate=estimate, se=se)
        model = self.spec.fit(Dataset(table, progress), threads)
        if table.schema.likelihood.transformed:
            model = revise(model, model.method, transform="identity")
        return Posterior(model, table, threads)

    def shrink_samples(self, samples: Samples) -> Posterior[Model]:
        """Where no group varies, the rows keep the errors that they had."""
        se, df = samples.errors() if samples.squares.any() else (self.table.se, self.table.df)
        return replace(self, table=replace(self.table, df=df)).shrink(samples.means, se)

    def shrink_counts(
        self, tallies: Floats, threads: int = 1, progress: bool | None = False
    ) -> Posterior[Model]:
        """As `shrink` would, in natural units."""
        table = self.table.recounted(tallies)
        table.counts.check_fit()
        return Posterior(self.spec.fit(Dataset(table, progress), threads), table, threads)


def refitters(
    arguments: Mapping[str, Any], usual: Sequence[str], *, exact: bool = False
) -> list[Refitter]:
    """The arguments apply to each of `methods`, but method, moments and shape add one more."""
    entries = _entries(usual if arguments["methods"] is None else arguments["methods"])
    extra = {name: arguments[name] for name in PARTS if arguments[name] is not None}
    if extra and extra not in entries:
        entries.append(extra)
    if not entries:
        raise ValueError("methods is empty")
    shared = {name: value for name, value in arguments.items() if name not in PARTS}
    compared = [
        Refitter.read(_shared_with(entry, shared) | entry, exact=exact) for entry in entries
    ]
    names = [refitter.name for refitter in compared]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(
                f"methods has two entries called {name!r}: give each a name, as in "
                "methods={'plain': 'close', 'adjusted': {'covariates': ['x']}}"
            )
    return compared


def _shared_with(entry: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """What is known of se holds for all the methods, but not all can use it."""
    unused = {"se_from_estimate": None, "reported": None, "empirical_null": False}
    return shared if Spec.of(entry).is_averaged else shared | unused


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
