"""The expected loss of acting on a row."""

from __future__ import annotations

from typing import TYPE_CHECKING

from empbayes._support.arrays import Floats
from empbayes._support.checks import check_choice

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from empbayes.model.posterior import Posterior


def expected_loss(
    post: Posterior, threshold: ArrayLike = 0.0, *, direction: str = "above"
) -> Floats:
    """E max(threshold − theta, 0), or its mirror image; see `Posterior.expected_loss`."""
    check_choice("direction", direction, ("above", "below"))
    shortfall, excess = post.partial_means(threshold)
    return shortfall if direction == "above" else excess
