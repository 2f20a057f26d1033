from empbayes._support.arrays import Floats

def moderated_scale(
    prior_df: Floats, variance: Floats, trend: Floats, se: Floats, df: Floats, /
) -> Floats: ...
def moderated_df(
    prior_df: Floats, variance: Floats, trend: Floats, se: Floats, df: Floats, /
) -> Floats: ...
