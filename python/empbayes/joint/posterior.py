"""`JointPosterior`: the law of each row's effects, given its estimates."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from empbayes._core import joint
from empbayes._support.arrays import Floats
from empbayes._support.checks import check_count, check_level
from empbayes._support.faults import brief
from empbayes._support.report import Report, TextTable, preview
from empbayes._support.results import Result, lazy
from empbayes.data.columns import numbers
from empbayes.data.frames import index_of
from empbayes.joint.contrast import Contrast
from empbayes.joint.table import JointTable
from empbayes.model.posterior import OUTPUTS, Posterior, check_outputs
from empbayes.model.sampling import MOST_DRAWS, Seed, generator

_SIGNS = ("prob_positive", "lfsr", "lfdr")
_MOST_SHOWN = 4  # columns, in print


class JointPosterior(Result):
    """What is known of each row's true effects, given all its estimates.

    `shrink_joint` and `JointModel.posterior` return one. Summaries are read-only arrays, computed
    when first asked for. `post[name]` and `post[position]` give one column as an ordinary
    `Posterior`, with its sets, selection and ranks. A row that lacks a covariate or its group is
    NaN throughout.

    Attributes
    ----------
    model : JointModel
        The model that scores the rows.

    Examples
    --------
    >>> import empbayes as eb
    >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
    >>> post = model.posterior([[2.0, 0.0]], 1.0, error_correlation="independent")
    >>> post.sd.round(2)
    array([[0.64, 0.64]])
    >>> post["b"].sf(0).round(2)
    array([0.77])
    """

    model: Any
    table: JointTable
    threads: int
    _scoring: joint.Scoring

    def __init__(self, model: Any, table: JointTable, threads: int = 0) -> None:
        scoring = joint.Scoring(model.handle, table.rows(), threads)
        self._set(model=model, table=table, threads=threads, _scoring=scoring)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.model, self.table, self.threads)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str | int) -> Posterior[Any]:
        j = self._position(column)
        return self._posterior(np.eye(len(self.names))[j], f"joint, {self.names[j]}")

    @property
    def names(self) -> tuple[str, ...]:
        """tuple of str: The columns, in order."""
        return tuple(self.model.names)

    @property
    def estimate(self) -> Floats:
        """ndarray of shape (rows, d): The estimates that were scored."""
        return self.table.estimate

    @property
    def mean(self) -> Floats:
        """ndarray of shape (rows, d): The posterior means, which are the shrunk estimates."""
        return self._moments["mean"]

    @property
    def sd(self) -> Floats:
        """ndarray of shape (rows, d): The posterior standard deviations."""
        return self._moments["sd"]

    @lazy
    def prob_positive(self) -> Floats:
        """ndarray of shape (rows, d): P(theta > 0)."""
        return self._outputs(["prob_positive"])["prob_positive"]

    @lazy
    def lfsr(self) -> Floats:
        """ndarray of shape (rows, d): The local false sign rate, min(P(θ ≤ 0), P(θ ≥ 0))."""
        return self._outputs(["lfsr"])["lfsr"]

    @lazy
    def lfdr(self) -> Floats:
        """ndarray of shape (rows, d): The local false discovery rate, P(theta = 0)."""
        return self._outputs(["lfdr"])["lfdr"]

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Find each cell's posterior interval with equal tails.

        Parameters
        ----------
        level : float, default=0.95
            The probability, between 0 and 1.

        Returns
        -------
        lower, upper : ndarray of shape (rows, d)
            The quantiles at (1 − level) / 2 and (1 + level) / 2.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> post = model.posterior([[2.0, 0.0]], 1.0, error_correlation="independent")
        >>> post.interval(0.95)[0].round(2)
        array([[-0.44, -0.77]])
        """
        ends = self._outputs(["lower", "upper"], level)
        return ends["lower"], ends["upper"]

    def cov(self) -> Floats:
        """Compute the posterior covariance of each row's effects.

        Returns
        -------
        ndarray of shape (rows, d, d)
            Its diagonals are the squares of `sd`.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> post = model.posterior([[2.0, 0.0]], 1.0, error_correlation="independent")
        >>> post.cov()[0].round(2)
        array([[0.4 , 0.24],
               [0.24, 0.4 ]])
        """
        return self._outputs(["cov"])["cov"]

    def sample(self, size: int = 1, *, rng: Seed = None) -> Floats:
        """Draw each row's effects together from its posterior.

        Parameters
        ----------
        size : int, default=1
            The number of draws for each row.
        rng : int or numpy.random.Generator, optional
            The source of randomness, or its seed; by default a fresh one.

        Returns
        -------
        ndarray of shape (rows, size, d)
            The draws.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> post = model.posterior([[2.0, 0.0]], 1.0, error_correlation="independent")
        >>> post.sample(100, rng=0).shape
        (1, 100, 2)
        """
        shape, d = (len(self), check_count("size", size, least=0)), len(self.names)
        if max(shape[0], 1) * shape[1] * d > MOST_DRAWS:
            raise ValueError(
                f"size times the number of cells must be at most {MOST_DRAWS:,}; got {size} × "
                f"{shape[0] * d}"
            )
        random = generator(rng)
        uniform, normal = random.random((*shape, d + 1)), random.standard_normal((*shape, d))
        return self._scoring.sample(uniform, normal)

    def contrast(self, weights: ArrayLike | Mapping[str, float]) -> Posterior[Any]:
        """Give the posterior of a weighted sum of each row's effects.

        Parameters
        ----------
        weights : array-like of shape (d,) or dict
            One for each column, or for those that are named: [1, -1] gives a difference.

        Returns
        -------
        Posterior
            An ordinary one, with `hpd`, `select` and `ranks`, but without `region`.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> post = model.posterior([[2.0, 0.0]], 1.0, error_correlation="independent")
        >>> post.contrast({"a": 1, "b": -1}).mean.round(2)
        array([0.33])
        """
        given: Any = weights
        if (index := index_of(given)) is not None and index.dtype.kind not in "iu":
            given = given.to_dict()
        if isinstance(given, Mapping):
            placed = {self._position(name): weight for name, weight in given.items()}
            given = [placed.get(j, 0.0) for j in range(len(self.names))]
        values = numbers(given, "weights")
        if len(values) != len(self.names) or not np.isfinite(values).all() or not values.any():
            raise ValueError(
                f"weights must be {len(self.names)} finite numbers, not all 0; got "
                f"{brief(values.tolist())}"
            )
        return self._posterior(values, "joint, a contrast")

    def columns(
        self, outputs: str | Iterable[str] | None = None, *, level: float = 0.95
    ) -> dict[str, Floats]:
        """Give the columns of `to_frame` as arrays, which needs no data frame library.

        Parameters
        ----------
        outputs : str or list of str, optional
            As in `Posterior.to_frame`, but for "log_marginal". Each gives one column for each of
            `names`, such as `math_posterior_mean`.
        level : float, default=0.95
            Of the interval from `lower` to `upper`.

        Returns
        -------
        dict of str to ndarray of shape (rows,)
            By the columns' names.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> post = model.posterior([[2.0, 0.0]], 1.0, error_correlation="independent")
        >>> list(post.columns("lfsr"))
        ['a_lfsr', 'b_lfsr']
        """
        wanted = check_outputs(outputs)
        together = [each for each in wanted if each in ("mean", "sd", "lower", "upper", *_SIGNS)]
        found = self._outputs(together, level)
        return {
            f"{name}_{OUTPUTS[each]}": (
                found[each][:, j] if each in found else self[j].columns(each)[OUTPUTS[each]]
            )
            for j, name in enumerate(self.names)
            for each in wanted
        }

    def to_frame(self, outputs: str | Iterable[str] | None = None, *, level: float = 0.95) -> Any:
        """Give summaries of each cell as a data frame, with one line for each row.

        Parameters
        ----------
        outputs : str or list of str, optional
            As in `Posterior.to_frame`, but for "log_marginal". Each gives one column for each of
            `names`, such as `math_posterior_mean`.
        level : float, default=0.95
            Of the interval from `lower` to `upper`.

        Returns
        -------
        data frame
            Of the kind that came in, with its index.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> post = model.posterior([[2.0, 0.0]], 1.0, error_correlation="independent")
        >>> list(post.to_frame("mean").columns)
        ['a_posterior_mean', 'b_posterior_mean']
        """
        return self.table.design.origin.frame(self.columns(outputs, level=level))

    def summary(self) -> Report:
        """Report the model: each column's spread, and the correlation of the true effects.

        Returns
        -------
        Report
            That of `JointModel.summary`.

        Examples
        --------
        >>> import empbayes as eb
        >>> model = eb.JointModel(1, [0, 0], [[1, 0.8], [0.8, 1]], names=["a", "b"])
        >>> post = model.posterior([[2.0, 0.0]], 1.0, error_correlation="independent")
        >>> post.summary().tables[0].title
        'Joint model: 1 normal component'
        """
        report: Report = self.model.summary()
        return report

    @lazy
    def _moments(self) -> dict[str, Floats]:
        return self._outputs(["mean", "sd"])

    def _outputs(self, names: list[str], level: float = 0.95) -> dict[str, Floats]:
        return self._scoring.outputs(list(dict.fromkeys(names)), check_level(level))

    def _position(self, column: object) -> int:
        d = len(self.names)
        if isinstance(column, str) and column in self.names:
            return self.names.index(column)
        if isinstance(column, Integral) and not isinstance(column, bool) and -d <= int(column) < d:
            return int(column) % d
        kind = IndexError if isinstance(column, Integral) else KeyError
        raise kind(f"there is no column {brief(column)} among {brief(list(self.names))}")

    def _posterior(self, weights: Floats, method: str) -> Posterior[Any]:
        contrast = Contrast(self.model, self.table, tuple(weights.tolist()), method)
        return contrast.posterior(self.threads)

    def _report(self) -> TextTable:
        shown, notes = preview(len(self), "rows")
        width, more = preview(len(self.names), "columns", _MOST_SHOWN)
        head = JointPosterior(self.model, self.table.take(np.arange(shown)), self.threads)
        columns = {
            f"{name} {part}": getattr(head, part)[:, j]
            for j, name in enumerate(self.names[:width])
            for part in ("estimate", "mean", "sd")
        }
        return TextTable.of("Joint posterior", {"row": range(shown), **columns}, notes + more)
