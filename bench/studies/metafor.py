"""How far `method="random-effects"` is from metafor's results on five meta-analyses.

python -m bench.studies.metafor
"""

import numpy as np
import pandas as pd

import empbayes as eb
from bench.data import read

ANALYSES = "meta_analyses.csv"


def differences():
    """The largest absolute difference, by analysis and column."""
    reference, found = read("ref_metafor.csv").set_index("analysis").drop(columns="studies"), {}
    for name, rows in read(ANALYSES).groupby("analysis"):
        post = eb.shrink(data=rows, method="random-effects")
        moderated = eb.shrink(data=rows, covariates="moderator", method="random-effects")
        effects, residual = post.effects(), moderated.effects().residual_sd.estimate
        slope = moderated.model.coefficients["moderator"]
        ours = [*effects.mean, *effects.sd, *effects.prediction[1:], *slope, residual]
        each = (
            rows[["ref_mean", "ref_lower", "ref_upper"]]
            - np.c_[post.mean, np.transpose(post.interval())]
        )
        found[name] = pd.concat([reference.loc[name] - ours, each.abs().max()]).abs()
    return pd.DataFrame(found).T


if __name__ == "__main__":
    print(differences().T.to_string(float_format="{:.0e}".format))
