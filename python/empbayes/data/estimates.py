"""`Estimates`: columns that travel together, with what is known of their errors."""

from __future__ import annotations

from dataclasses import dataclass, field

from empbayes._support.arrays import Floats
from empbayes.data.frames import PLAIN, Origin
from empbayes.data.likelihoods import Transform
from empbayes.data.samples import Samples


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimates:
    """Estimates with their standard errors, to pass alone in place of `estimate, se`.

    Parameters
    ----------
    estimate, se : ndarray of shape (rows,)
        The estimates and their standard errors.
    df : ndarray of shape (rows,), optional
        The degrees of freedom of estimated standard errors.
    transform : {"identity", "arcsine", "log"}, default="identity"
        With "arcsine" the estimates are of arcsin √p, and results are reported for p. With "log"
        they are logarithms, and results are ratios.
    caveat : str, optional
        A warning that a fit to these rows gives.
    origin : Origin, optional
        The kind and index of the frame that results go back in.
    samples : Samples, optional
        The raw values whose means these are, from `means_by_group`, or those adjusted by
        `ols_by_group` for common slopes.

    Examples
    --------
    >>> import numpy as np
    >>> import empbayes as eb
    >>> rows = eb.Estimates(estimate=np.array([-1.0, 3.0]), se=np.ones(2))
    >>> eb.Model(eb.Prior(1, 0, 1)).posterior(rows).mean
    array([-0.5,  1.5])
    """

    estimate: Floats
    se: Floats
    df: Floats | None = None
    transform: Transform = "identity"
    caveat: str | None = field(default=None, repr=False)
    origin: Origin = field(default=PLAIN, repr=False)  # the frame that results go back in
    samples: Samples | None = field(default=None, repr=False)
