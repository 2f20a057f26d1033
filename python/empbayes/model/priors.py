"""A model's priors, by group."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from empbayes.data.labels import plain
from empbayes.data.schema import Label
from empbayes.model.definition import Definition
from empbayes.model.prior import Prior

_FLAT = Prior([], [])


class Priors(Mapping[Label | None, Prior]):
    """Each group's prior, made when asked for. A model without groups has the one key None."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        labels = definition.schema.groups or (None,)
        self._codes: dict[Label | None, int] = {label: code for code, label in enumerate(labels)}

    def __len__(self) -> int:
        return len(self._codes)

    def __iter__(self) -> Iterator[Label | None]:
        return iter(self._codes)

    def __getitem__(self, group: object) -> Prior:
        """For a shape fitted within bins of se, the average of the bins' priors."""
        parts = [prior for prior in self.within_bins(group) if len(prior.weights)]
        if len(parts) < 2:
            return parts[0] if parts else _FLAT
        null_mass = float(np.mean([part.null_mass for part in parts]))
        shares = [1 - part.null_mass if null_mass < 1 else 1 for part in parts]
        return Prior(
            np.concatenate(
                [part.weights * share for part, share in zip(parts, shares, strict=True)]
            ),
            np.concatenate([part.locations for part in parts]),
            np.concatenate([part.scales for part in parts]),
            null_mass=null_mass,
        )

    def within_bins(self, group: object = None) -> tuple[Prior, ...]:
        """The group's prior in each bin of se, from the smallest se; most shapes have one bin."""
        try:
            code = self._codes[plain(group)]
        except (KeyError, TypeError):
            raise KeyError(group) from None
        if code >= self._definition.groups:
            return (_FLAT,)
        bins = self._definition.bins
        return tuple(map(self._mixture, range(code * bins, (code + 1) * bins)))

    def __repr__(self) -> str:
        return f"<priors of {len(self):,} group{'s' * (len(self) > 1)}>"

    def _mixture(self, number: int) -> Prior:
        mixtures = self._definition.shape.mixtures
        part = slice(mixtures.offsets[number], mixtures.offsets[number + 1])
        return Prior(
            mixtures.weights[part],
            mixtures.locations[part],
            mixtures.scales[part],
            null_mass=mixtures.null_mass[number],
        )
