"""What the default found in the rows, as `summary`, `diagnose` and `validate` say it."""

from __future__ import annotations

import numpy as np

from empbayes._core.definition import FitRecord
from empbayes._support.arrays import Bools
from empbayes.data.reporting import Beyond

LIKELY = 0.5
_POSSIBLE = 0.25
_REFUTING = 0.1  # a smaller shortfall widens next to nothing


def findings(fit: FitRecord | None) -> list[str]:
    return [note for note in (on_threshold(fit), on_link(fit), on_shortfall(fit)) if note]


def threshold_of(fit: FitRecord | None) -> Beyond | None:
    """The strictest among the groups."""
    if fit is None or len(z := fit.reported_z) == 0:
        return None
    strictest = float(z[np.abs(z).argmax()])
    if (fit.reported_sides[z != 0] == 1).all() and (z * strictest >= 0).all():
        return Beyond(strictest, 1)
    return Beyond(abs(strictest))


def on_threshold(fit: FitRecord | None) -> str:
    if fit is None or (threshold := threshold_of(fit)) is None:
        return ""
    return (
        f"Only significant rows were reported{share_of_groups(fit.reported_z != 0)}: those with "
        f"{threshold}. The default method corrects for this selection, the winner's curse; the "
        "others do not. Its prior is that of all rows, and is an extrapolation where effects are "
        "too small to be reported. If no row was left out, pass reported=Beyond(0)."
    )


def on_link(fit: FitRecord | None) -> str:
    if fit is None or (where := share_of_groups(fit.se_from_estimate > _POSSIBLE)) is None:
        return ""
    if (likely := share_of_groups(fit.se_from_estimate > LIKELY)) is None:
        return (
            f"Each se may hold some of its estimate's noise{where}, as with counts or skewed "
            "values. The default method takes out that much, and the rest may predict theta. If se "
            "was found apart from the estimate, pass se_from_estimate=False."
        )
    return (
        f"Each se moves with its own estimate{likely}, as if computed from it. The default method "
        "takes that part out; to the others it is a pattern in theta, and they shrink towards "
        "noise. If se was found apart from the estimate, pass se_from_estimate=False."
    )


def on_shortfall(fit: FitRecord | None) -> str:
    if fit is None or (where := share_of_groups(fit.shortfall > _REFUTING)) is None:
        return ""
    shared = (
        " A covariate that shares the estimate's noise, as one measured on the same subjects does, "
        "has this effect too: shrink the two together, with shrink_joint."
    )
    return (
        f"The estimates are more alike than their se allow{where}: se is overstated, or they are "
        "rounded or piled on a bound. That hides how much theta varies, so the default method "
        "shrinks less and keeps its intervals wide."
    ) + shared * bool(fit.slope_names)


def share_of_groups(found: Bools) -> str | None:
    """None if it is in no group."""
    if not found.any():
        return None
    return f" in {found.sum():,} of {len(found):,} groups" * (len(found) > 1)
