"""One pass over the rows: what the next update of the splines and the slopes needs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from empbayes._core import spline
from empbayes._support.arrays import Floats
from empbayes.data import Batch
from empbayes.fitting.moments.design import Design
from empbayes.fitting.moments.products import blocks
from empbayes.fitting.moments.spline_curves import Curves, merge_largest


@dataclass(frozen=True)
class Sums:
    """Of the residuals r from the current fit, and their precisions p = 1 / (s² + se²)."""

    nodes: Floats  # (nodes, sums), as the core lays them out
    extremes: Floats  # (groups, 2, depth): the largest of ± r √p
    columns: Floats  # (nodes, width): Σ p x, for each column x of the design
    products: Floats  # (groups, 2 + width, 2 + width): Σ p a a', for a = (r, 1, columns)

    @staticmethod
    def of(
        curves: Curves, design: Design, slopes: Floats, depth: int, threads: int, batch: Batch
    ) -> Sums:
        x, regress = batch.input(curves.input), design.width > 0
        estimate = batch.estimate - design.predict(batch, slopes) if regress else batch.estimate
        nodes, extremes, precision, residual = spline.sum_rows(
            curves, x, estimate, batch.se, batch.weights, batch.offsets, depth, regress, threads
        )
        columns = np.zeros((len(nodes), design.width))
        if not regress:
            return Sums(nodes, extremes, columns, np.empty(0))

        weights = precision if batch.weights is None else precision * batch.weights
        for block in blocks(batch, design.width):
            weighted = design.matrix(batch, block) * weights[block.rows, None]
            spline.sum_columns(
                curves, block.members.start, block.offsets, x[block.rows], weighted, columns
            )
        leading = np.column_stack([residual, np.ones(len(residual))])
        return Sums(nodes, extremes, columns, design.products(batch, precision, leading))

    def __add__(self, other: Sums) -> Sums:
        return Sums(
            self.nodes + other.nodes,
            merge_largest(self.extremes, other.extremes),
            self.columns + other.columns,
            self.products + other.products,
        )
