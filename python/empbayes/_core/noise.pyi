from empbayes._support.arrays import Floats

NEXT_TO_NO_DF: float
POOLED_DF: float
LINK_MISFIT: float  # with a smaller sd, what a link leaves of log se may follow the estimate

def moderated_scale(
    prior_df: Floats, variance: Floats, trend: Floats, se: Floats, df: Floats, /
) -> Floats: ...
def moderated_df(
    prior_df: Floats, variance: Floats, trend: Floats, se: Floats, df: Floats, /
) -> Floats: ...
