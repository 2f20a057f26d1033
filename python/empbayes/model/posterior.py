"""`Posterior`: the law of each row's theta, given its estimate."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from empbayes._support.arrays import Bools, Floats
from empbayes._support.checks import check_choice, check_level
from empbayes._support.report import TextTable, preview
from empbayes.model.sampling import Seed
from empbayes.model.scores import ModelT, Scores, subset

if TYPE_CHECKING:
    from empbayes.model.effects.result import Effects
    from empbayes.model.ranking import Ranks
    from empbayes.model.summary import Summary

# Each output's column in a data frame or a file.
OUTPUTS = {
    "mean": "posterior_mean",
    "sd": "posterior_sd",
    **{
        name: name
        for name in ("lower", "upper", "prob_positive", "lfsr", "lfdr", "svalue", "log_marginal")
    },
    "expected_loss": "expected_loss",
}
DEFAULT_OUTPUTS = ("mean", "sd", "lower", "upper")


class Posterior(Scores[ModelT]):
    """What is known of each row's true effect theta, given its estimate.

    `shrink` and `Model.posterior` return one. Every summary is a read-only array in the order and
    units of the rows, NaN where a row is missing, and is computed when first asked for. The rows
    are copied, so the caller may go on to change theirs.

    Parameters
    ----------
    model : Model
        The model that scores the rows.
    table : Table
        The rows, as they were read and checked.
    threads : int, default=0
        The number of threads, or 0 for every core.

    Notes
    -----
    A row's posterior is proportional to its prior, the law of m + s · tau, times the normal
    likelihood N(estimate; theta, se²).

    Examples
    --------
    >>> import empbayes as eb
    >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
    >>> post.mean
    array([-0.5,  0. ,  1.5])
    >>> post.sd.round(3)
    array([0.707, 0.707, 0.707])
    """

    def effects(self, level: float = 0.95) -> Effects:
        """Describe the true effects of units like these: how large they are, and how they vary.

        Parameters
        ----------
        level : float, default=0.95
            Of the interval for each figure.

        Returns
        -------
        Effects
            Their `mean`, `sd`, `quantile`, `pdf`, `share_above` and `null_share`, the estimates'
            `reliability`, and the share of variance `explained`. With `by=`, for each group.

        Notes
        -----
        The posterior means vary less than the true effects do, and the estimates vary more.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> rng = np.random.default_rng(0)
        >>> effects = eb.shrink(rng.normal(rng.normal(5, 2, 1000), 1.0), 1.0).effects()
        >>> round(effects.mean.estimate), round(effects.sd.estimate)
        (5, 2)
        """
        from empbayes.model.effects.result import Effects

        return Effects(self, level)

    def summary(self, level: float = 0.95) -> Summary:
        """Report on these rows' true effects, and then on the model.

        Parameters
        ----------
        level : float, default=0.95
            Of the interval for each figure.

        Returns
        -------
        Summary
            It prints as text, and as HTML in a notebook, and has `to_frame`.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.shrink([-2.0, 0.0, 5.0], 2.0, method="random-effects")
        >>> post.summary().to_frame()["estimate"][:2].round(6).tolist()
        [1.0, 3.0]
        """
        from empbayes.model.summary import summarise

        return summarise(self.model.handle, self.model.schema, self.effects(level))

    def select(
        self,
        *,
        top: float | None = None,
        bottom: float | None = None,
        above: ArrayLike | None = None,
        below: ArrayLike | None = None,
        outside: ArrayLike | None = None,
        fdr: float | None = None,
        probability: float | None = None,
        within: object = None,
        size: object = None,
        data: object = None,
    ) -> Bools:
        """Choose the rows to act on.

        Parameters
        ----------
        top, bottom : int or float, optional
            Take the largest or the smallest posterior means. An integer is a count, and a float a
            share of the usable rows, or of the total `size`. Ties go to the earlier row.
        above, below : float, array-like of shape (rows,) or str, optional
            Take the means past this cut-off, with `top` or `bottom` as a cap if given. It is one
            number, one for each row, or the name of a column of the data scored.
        outside : float, array-like of shape (rows,) or str, optional
            Take the rows with |theta| past this, or with a ratio past this or its inverse. It needs
            `fdr` or `probability`.
        fdr : float, optional
            Keep the most rows whose mean chance of being wrong is at most this.
        probability : float, optional
            Keep each row whose own chance of being right is at least this.
        within : array-like of shape (rows,), str or a list of them, optional
            Labels of groups, in each of which to select.
        size : array-like of shape (rows,) or str, optional
            Each row's size, such as its population.
        data : data frame or dict, optional
            Holds the columns that `within` and `size` name; by default the data scored.

        Returns
        -------
        ndarray of bool, of shape (rows,)
            The mask of the rows selected.

        Notes
        -----
        A selected row is right if its theta is past the cut-off or, without one, past the quantile
        of theta over the rows that matches `top` or `bottom`.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.select(top=2)
        array([False,  True,  True])
        >>> post.select(above=0, fdr=0.1)
        array([False, False,  True])
        """
        from empbayes.model.selection import select

        rules = {"top": top, "bottom": bottom, "above": above, "below": below, "outside": outside}
        return select(self, rules, fdr, probability, within, size, data)

    def ranks(
        self,
        *,
        level: float = 0.95,
        within: object = None,
        data: object = None,
        draws: int | None = None,
        rng: Seed = 0,
    ) -> Ranks:
        """Rank the rows, and say how far each rank can be trusted.

        Parameters
        ----------
        level : float, default=0.95
            Of the interval for each rank.
        within : array-like of shape (rows,), str or a list of them, optional
            Labels of groups, in each of which to rank.
        data : data frame or dict, optional
            Holds the column that `within` names; by default the data scored.
        draws : int, optional
            The number of joint posterior draws for groups of up to 2,000 rows; by default from 200
            to 10,000, as the rows allow.
        rng : int or numpy.random.Generator, default=0
            The source of randomness, or its seed.

        Returns
        -------
        Ranks
            Each row's rank, 1 for the largest, with its expected value and interval.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.ranks().rank
        array([3., 2., 1.])
        """
        from empbayes.model.ranking import ranks

        return ranks(self, level, within, data, draws, rng)

    def expected_loss(
        self, threshold: ArrayLike | None = None, *, direction: str = "above"
    ) -> Floats:
        """Compute the expected loss of acting as if each theta lay on one side of a threshold.

        Parameters
        ----------
        threshold : float or array-like of shape (rows,), optional
            One value of theta, or one for each row. By default 0, or a ratio of 1.
        direction : {"above", "below"}, default="above"
            The side that the action assumes.

        Returns
        -------
        ndarray of shape (rows,)
            E max(threshold − theta, 0) for "above", and its mirror image for "below". For a
            ratio both enter as logs, so a loss of 0.01 is one of about 1%.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.expected_loss().round(3)
        array([0.6  , 0.282, 0.004])
        """
        check_choice("direction", direction, ("above", "below"))
        shortfall, excess = self.partial_means(self._null if threshold is None else threshold)
        return shortfall if direction == "above" else excess

    def columns(
        self, outputs: str | Iterable[str] | None = None, *, level: float = 0.95
    ) -> dict[str, Floats]:
        """Give the columns of `to_frame` as arrays, which needs no data frame library.

        Parameters
        ----------
        outputs : str or list of str, optional
            Among "mean", "sd", "lower", "upper" (the default four), "prob_positive", "lfsr",
            "lfdr", "svalue", "log_marginal" and "expected_loss". The first two become the columns
            `posterior_mean` and `posterior_sd`.
        level : float, default=0.95
            Of the interval from `lower` to `upper`.

        Returns
        -------
        dict of str to ndarray of shape (rows,)
            By the columns' names.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> post.columns("mean")
        {'posterior_mean': array([-0.5,  0. ,  1.5])}
        """
        names = check_outputs(outputs)
        level, called = check_level(level), {}
        if "lower" in names or "upper" in names:
            called["lower"], called["upper"] = self.interval(level)
        if "expected_loss" in names:
            called["expected_loss"] = self.expected_loss()
        return {
            OUTPUTS[name]: called[name] if name in called else getattr(self, name) for name in names
        }

    def to_frame(self, outputs: str | Iterable[str] | None = None, *, level: float = 0.95) -> Any:
        """Give summaries of each row as a data frame.

        Parameters
        ----------
        outputs : str or list of str, optional
            Among "mean", "sd", "lower", "upper" (the default four), "prob_positive", "lfsr",
            "lfdr", "svalue", "log_marginal" and "expected_loss". The first two become the columns
            `posterior_mean` and `posterior_sd`.
        level : float, default=0.95
            Of the interval from `lower` to `upper`.

        Returns
        -------
        data frame
            Of the kind that came in, with its index.

        Examples
        --------
        >>> import empbayes as eb
        >>> post = eb.Model(eb.Prior(1, 0, 1)).posterior([-1.0, 0.0, 3.0], 1.0)
        >>> list(post.to_frame(["mean", "lfsr"]).columns)
        ['posterior_mean', 'lfsr']
        """
        return self.table.origin.frame(self.columns(outputs, level=level))

    def _report(self) -> TextTable:
        shown, notes = preview(len(self), "rows")
        head = subset(self, np.arange(shown))
        if note := self.table.schema.likelihood.scale_note:
            notes.append(f"The estimate and se are as {note}.")
        columns = {name: getattr(head, name) for name in ("estimate", "se", "mean", "sd")}
        title = f"Posterior ({self.model.method})"
        return TextTable.of(title, {**self.table.origin.row_names("row", shown), **columns}, notes)


def check_outputs(outputs: str | Iterable[str] | None, others: Iterable[str] = ()) -> list[str]:
    """The keys of OUTPUTS that `outputs` names, by key or by column, and any of `others`."""
    if outputs is None:
        return list(DEFAULT_OUTPUTS)
    many = isinstance(outputs, Iterable) and not isinstance(outputs, str)
    choices = [*OUTPUTS, *others]
    keys = {column: name for name, column in OUTPUTS.items()}
    return [
        check_choice("outputs", keys.get(str(name), name), choices)
        for name in (outputs if many else [outputs])
    ]
