"""Each group's cross-products, formed a block of rows at a time, and the equations they give."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from empbayes._support.arrays import Bools, Floats
from empbayes.data import Grouped, offsets_of

_BLOCK_VALUES = 1 << 17  # a block's matrix stays in cache
_COLLINEAR = 1e-11  # the least share of a column's sum of squares that others may leave


@dataclass(frozen=True, kw_only=True)
class Block(Grouped):
    """A run of a batch's rows. Its own groups are the batch's `members`."""

    rows: slice
    members: slice

    def select(self, values: Floats) -> Floats:
        """From one value per group of the batch to what broadcasts against these rows."""
        own = values[self.members]
        return own if self.groups == 1 else self.spread(own)


def blocks(batch: Grouped, width: int) -> Iterator[Block]:
    """Runs of rows, short enough that `width` columns of them take little memory."""
    total, step = int(batch.offsets[-1]), max(_BLOCK_VALUES // max(width, 1), 1024)
    for start in range(0, total, step):
        stop = min(start + step, total)
        first = int(np.searchsorted(batch.offsets, start, side="right")) - 1
        last = int(np.searchsorted(batch.offsets, stop, side="left"))
        yield Block(
            offsets=np.clip(batch.offsets[first : last + 1], start, stop) - start,
            rows=slice(start, stop),
            members=slice(first, last),
        )


def gram(layout: Grouped, matrix: Floats) -> Floats:
    """Each group's matrix'matrix, as (groups, columns, columns). Row weights are not applied."""
    if layout.groups == 1:
        return (matrix.T @ matrix)[None]
    # Groups are cut into equal tiles, padded with zeros, so that one matmul serves them all.
    height = max(len(matrix) // layout.groups, 1)
    tiles = Grouped(offsets=offsets_of(-(-layout.counts // height)))
    shift = np.repeat(tiles.offsets[:-1] * height - layout.offsets[:-1], layout.counts)
    padded = np.zeros((tiles.offsets[-1] * height, matrix.shape[1]))
    padded[np.arange(len(matrix)) + shift] = matrix
    stack = padded.reshape(-1, height, matrix.shape[1])
    return tiles.fold(np.add, stack.transpose(0, 2, 1) @ stack, 0.0)


def independent(products: Floats) -> Bools:
    """(groups, columns): whether each column is outside the span of those before it."""
    unit = _unit_diagonal(products)[0]
    factor = np.zeros_like(unit)
    kept = np.zeros(unit.shape[:2], dtype=bool)
    for j in range(unit.shape[1]):  # Cholesky's method, passing over empty pivots
        column = unit[:, j:, j] - (factor[:, j:, :j] @ factor[:, j, :j, None])[..., 0]
        kept[:, j] = column[:, 0] > _COLLINEAR
        factor[:, j:, j] = column / np.sqrt(np.where(kept[:, j], column[:, 0], np.inf))[:, None]
    return kept


def invert(products: Floats, kept: Bools) -> Floats:
    """Each group's inverse on its kept columns, with zeros for the rest."""
    unit, scale = _unit_diagonal(products)
    pairs = kept[:, :, None] & kept[:, None, :]
    identity = np.eye(kept.shape[1])
    # The ridge is at the level of rounding: it only keeps a pivot from being exactly 0.
    inverse = np.linalg.inv(np.where(pairs, unit, identity) + 1e-15 * identity)
    return np.where(pairs, inverse, 0.0) / scale[:, :, None] / scale[:, None, :]


def _unit_diagonal(products: Floats) -> tuple[Floats, Floats]:
    diagonal = np.diagonal(products, axis1=1, axis2=2)
    scale = np.sqrt(np.where(diagonal > 1e-280, diagonal, np.inf))
    return products / scale[:, :, None] / scale[:, None, :], scale
