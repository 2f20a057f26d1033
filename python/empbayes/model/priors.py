"""A model's priors, by group."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from empbayes._support.arrays import Ints
from empbayes.data import Label
from empbayes.data.labels import plain
from empbayes.model.mixtures import Mixtures
from empbayes.model.prior import Prior, average


class Priors(Mapping[Label | None, Prior]):
    """Each group's prior by its label; `Model.priors` gives one.

    A model without groups has the one key None.

    Examples
    --------
    >>> import empbayes as eb
    >>> model = eb.fit([1.0, 5.0, 7.0, 9.0], 1.0, by=list("aabb"), method="independent-gauss")
    >>> list(model.priors), model.priors["a"].sd
    (['a', 'b'], 1.0)
    """

    def __init__(self, mixtures: Mixtures, bins: int, labels: tuple[Label, ...] | None) -> None:
        self._mixtures, self._bins = mixtures, bins
        self._codes = {label: code for code, label in enumerate(labels or (None,))}

    def __len__(self) -> int:
        return len(self._codes)

    def __iter__(self) -> Iterator[Label | None]:
        return iter(self._codes)

    def __getitem__(self, group: object) -> Prior:
        """For a shape fitted within bins of se, the average of the bins' priors."""
        return average(self._mixtures.take(self._numbers(group)))

    def within_bins(self, group: object = None) -> tuple[Prior, ...]:
        """Give a group's prior in each bin of se.

        Parameters
        ----------
        group : label, optional
            The group, for a model that has groups.

        Returns
        -------
        tuple of Prior
            From the smallest se. Only `WithinBins` gives more than one.

        Examples
        --------
        >>> import numpy as np
        >>> import empbayes as eb
        >>> rng = np.random.default_rng(0)
        >>> se = rng.uniform(0.5, 2.0, 1000)
        >>> theta = rng.normal(np.log(se), 1.0)
        >>> estimate = rng.normal(theta, se)
        >>> len(eb.fit(estimate, se, shape=eb.WithinBins(bins=3)).priors.within_bins())
        3
        """
        each = tuple(average(self._mixtures.take(one)) for one in self._numbers(group)[:, None])
        return each or (self[group],)

    def __repr__(self) -> str:
        return f"<priors of {len(self):,} group{'s' * (len(self) > 1)}>"

    def _numbers(self, group: object) -> Ints:
        """Of its mixtures. A group that had no usable row has none."""
        try:
            first = self._codes[plain(group)] * self._bins
        except (KeyError, TypeError):
            raise KeyError(group) from None
        return np.arange(first, min(first + self._bins, len(self._mixtures)))
