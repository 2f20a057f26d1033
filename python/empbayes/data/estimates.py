"""`Estimates`: columns that travel together, with what is known of their errors."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from empbayes._support.arrays import Floats
from empbayes.data.frames import PLAIN, Origin


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimates:
    """Estimates with their standard errors: pass one alone in place of `estimate, se`.

    `df` holds the degrees of freedom of estimated standard errors. With `transform="arcsine"`
    the estimates are of arcsin √p, and results are reported for p. A fit gives the `caveat` as a
    warning.
    """

    estimate: Floats
    se: Floats
    df: Floats | None = None
    transform: Literal["identity", "arcsine", "log"] = "identity"
    caveat: str | None = field(default=None, repr=False)
    origin: Origin = field(default=PLAIN, repr=False)  # the frame that results go back in
