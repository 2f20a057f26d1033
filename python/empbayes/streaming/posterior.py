"""The posterior of rows that are not in memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from empbayes._support.arrays import Floats
from empbayes._support.checks import check_level
from empbayes._support.errors import require
from empbayes._support.progress import progress_bar
from empbayes._support.report import TextTable
from empbayes._support.results import Result, lazy, read_only
from empbayes.data.parts import one_ahead
from empbayes.data.source import Step
from empbayes.model.model import Model, score
from empbayes.model.posterior import Posterior, check_outputs
from empbayes.streaming.dataset import Reader, StreamedDataset


def _gathered(name: str) -> lazy[Floats]:
    def gather(self: StreamedPosterior) -> Floats:
        return self._gather(attrgetter(name))

    gather.__name__ = name
    gather.__doc__ = f"`Posterior.{name}` of every row, as one array. It takes a pass."
    return lazy(gather)


class StreamedPosterior(Result):
    """The posterior of rows in files or on a cluster. Nothing is scored until it is asked for.

    `write` and `batches` work in bounded memory, and `to_frame` of a Dask frame is lazy. What
    compares rows with each other, such as `select`, needs `collect()`.

    Attributes
    ----------
    model : Model
        The model that scores the rows.

    Examples
    --------
    >>> import pyarrow as pa
    >>> import pyarrow.dataset as ds
    >>> import empbayes as eb
    >>> rows = ds.dataset(pa.table({"estimate": [-1.0, 3.0], "se": [1.0, 1.0]}))
    >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior(data=rows)
    >>> post.mean
    array([-0.5,  1.5])
    """

    mean = _gathered("mean")
    sd = _gathered("sd")
    prob_positive = _gathered("prob_positive")
    lfsr = _gathered("lfsr")
    lfdr = _gathered("lfdr")
    log_marginal = _gathered("log_marginal")

    model: Model
    _dataset: StreamedDataset
    _threads: int

    def __init__(self, dataset: StreamedDataset, model: Model, threads: int) -> None:
        self._set(model=model, _dataset=dataset, _threads=threads)

    @property
    def _score(self) -> Step:
        """From a part to its posterior. It is small, and travels to the workers."""
        return partial(_posterior_of, self.model, self._dataset.reader, self._threads)

    def batches(self) -> Iterator[Posterior]:
        """Score the rows a batch at a time.

        Returns
        -------
        iterator of Posterior
            An ordinary posterior for each batch, in order.

        Examples
        --------
        >>> import pyarrow as pa
        >>> import pyarrow.dataset as ds
        >>> import empbayes as eb
        >>> rows = ds.dataset(pa.table({"estimate": [-1.0, 3.0], "se": [1.0, 1.0]}))
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior(data=rows)
        >>> [len(batch) for batch in post.batches()]
        [2]
        """
        return self._each(self._dataset.columns, self._score)

    def collect(self) -> Posterior:
        """Read the columns in use into memory.

        Returns
        -------
        Posterior
            An ordinary posterior of all the rows.

        Examples
        --------
        >>> import pyarrow as pa
        >>> import pyarrow.dataset as ds
        >>> import empbayes as eb
        >>> rows = ds.dataset(pa.table({"estimate": [-1.0, 3.0], "se": [1.0, 1.0]}))
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior(data=rows)
        >>> post.collect().select(top=1)
        array([False,  True])
        """
        return Posterior(self.model, self._dataset.collect(), self._threads)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Find every row's posterior interval with equal tails, in one pass.

        Parameters
        ----------
        level : float, default=0.95
            The probability, between 0 and 1.

        Returns
        -------
        lower, upper : ndarray of shape (rows,)
            Its ends.

        Examples
        --------
        >>> import pyarrow as pa
        >>> import pyarrow.dataset as ds
        >>> import empbayes as eb
        >>> rows = ds.dataset(pa.table({"estimate": [-1.0, 3.0], "se": [1.0, 1.0]}))
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior(data=rows)
        >>> post.interval(0.95)[0].round(2)
        array([-1.89,  0.11])
        """
        lower, upper = self._gather(methodcaller("interval", check_level(level)))
        return lower, upper

    def to_frame(self, outputs: Any = None, *, level: float = 0.95) -> Any:
        """Give summaries of each row as a data frame.

        Parameters
        ----------
        outputs : str or list of str, optional
            As in `Posterior.to_frame`, but for "svalue".
        level : float, default=0.95
            Of the interval from `lower` to `upper`.

        Returns
        -------
        data frame
            A Dask frame gives a lazy Dask frame with the same index.

        Examples
        --------
        >>> import pyarrow as pa
        >>> import pyarrow.dataset as ds
        >>> import empbayes as eb
        >>> rows = ds.dataset(pa.table({"estimate": [-1.0, 3.0], "se": [1.0, 1.0]}))
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior(data=rows)
        >>> post.to_frame("mean").to_pydict()
        {'posterior_mean': [-0.5, 1.5]}
        """
        outputs = _streamable(outputs, level)
        parts = self._dataset.parts
        if not hasattr(parts, "lazily"):
            return self.collect().to_frame(outputs, level=level)
        return parts.lazily(self._dataset.columns, partial(_frame, self._score, outputs, level))

    def write(
        self, path: str | os.PathLike[str], outputs: Any = None, *, level: float = 0.95
    ) -> None:
        """Write every column of the data, then the outputs, to a file.

        Parameters
        ----------
        path : str or path-like
            A Parquet, CSV or TSV file, by its suffix. It is replaced only once the new one is
            complete.
        outputs : str or list of str, optional
            As in `Posterior.to_frame`, but for "svalue".
        level : float, default=0.95
            Of the interval from `lower` to `upper`.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import pyarrow as pa
        >>> import pyarrow.dataset as ds
        >>> import empbayes as eb
        >>> rows = ds.dataset(pa.table({"estimate": [-1.0, 3.0], "se": [1.0, 1.0]}))
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior(data=rows)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     post.write(pathlib.Path(folder, "out.csv"), "mean")
        ...     pathlib.Path(folder, "out.csv").read_text().split()
        ['estimate,se,posterior_mean', '-1,1,-0.5', '3,1,1.5']
        """
        require("pyarrow", "cli")
        from empbayes.streaming import writing

        outputs = _streamable(outputs, level)
        name = os.path.expanduser(path)
        kind, results = writing.format_of(name), methodcaller("columns", outputs, level=level)
        with writing.replacing(name) as file, closing(self.tables(results)) as tables:
            writing.write_tables(tables, file, kind, kept=len(self._dataset.parts.names))

    def tables(self, results: Callable[[Posterior], Mapping[str, Any]]) -> Generator[Any]:
        """Give each batch as an Arrow table, with columns of your own choosing added.

        Parameters
        ----------
        results : callable
            From a batch's `Posterior` to a dict of arrays, one value for each row.

        Returns
        -------
        iterator of pyarrow.Table
            The data's own columns, then those.

        Examples
        --------
        >>> import pyarrow as pa
        >>> import pyarrow.dataset as ds
        >>> import empbayes as eb
        >>> rows = ds.dataset(pa.table({"estimate": [-1.0, 3.0], "se": [1.0, 1.0]}))
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior(data=rows)
        >>> [table.column_names for table in post.tables(lambda each: {"p": each.sf(1)})]
        [['estimate', 'se', 'p']]
        """
        from empbayes.streaming.writing import with_columns

        values = self._dataset.parts.values
        tables = self._each(
            None, lambda frame: with_columns(frame, results(self._score(values(frame))))
        )
        return tables if self._threads == 1 else one_ahead(tables)

    def _each(self, columns: Sequence[str] | None, work: Callable[[Any], Any]) -> Generator[Any]:
        parts, show = self._dataset.parts, self._dataset.progress
        with progress_bar("scoring", "rows", total=parts.rows, show=show) as advance:
            yield from parts.each(columns, work, advance, ahead=self._threads != 1)

    def _gather(self, result: Callable[[Posterior], Any]) -> Floats:
        return read_only(np.concatenate([result(batch) for batch in self.batches()], axis=-1))

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(Posterior, name):
            raise AttributeError(
                f"{name} needs the rows in memory, and these are streamed: use "
                f".collect().{name}, or loop over .batches()"
            )
        raise AttributeError(f"'StreamedPosterior' object has no attribute {name!r}")

    def _report(self) -> TextTable:
        rows = self._dataset.parts.rows
        size = "" if rows is None else f"{rows:,} "
        title = f"<StreamedPosterior of {size}rows by {self.model.method}: see to_frame and write>"
        return TextTable(title, (), ())


score.register(StreamedDataset, StreamedPosterior)  # type: ignore[arg-type]


def _posterior_of(model: Model, reader: Reader, threads: int, frame: Any) -> Posterior:
    return Posterior(model, reader(frame), threads)


def _frame(scorer: Step, outputs: Any, level: float, frame: Any) -> Any:
    return scorer(frame).to_frame(outputs, level=level)


def _streamable(outputs: Any, level: float) -> Sequence[str]:
    check_level(level)
    names = check_outputs(outputs)
    if "svalue" in names:
        raise ValueError("svalue ranks all the rows, so it needs them in memory: use .collect()")
    return names
