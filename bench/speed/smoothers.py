"""Local linear moments and the paper's method

The plug-in bandwidths are timed beside one call of `nprobust.lpbwselect` on the same simulated
rows. Our time covers both bandwidths, the mean's and the variance's, and both fits; the peer's
covers the mean's bandwidth alone. The whole call is `shrink(method="close-npmle")` on the 10,056
Atlas tracts, from a data frame to posterior means, beside one solve by R's mixsqp on those rows.
"""

from functools import partial

import numpy as np

import empbayes as eb
from bench import data, peers
from bench.timing import Figure, best_time


def bandwidth(n):
    from nprobust import lpbwselect

    noise, se, _ = data.simulate(n)
    estimate = noise + np.sin(2 * np.log(se))
    found = []

    def peer():
        options = {"p": 1, "deriv": 0, "bwselect": "imse-dpi", "interior": True}
        found.append(lpbwselect(estimate, np.log10(se), **options).bws["h"].iloc[0])

    ours = partial(eb.LocalLinear().bandwidths, estimate, se)
    peer_time = best_time(peer)
    difference = abs(ours()[0] / found[0] - 1)
    return Figure(
        f"Bandwidths, n = {n:,}",
        best_time(ours),
        "nprobust",
        peer_time,
        at_most=1 / 300 if n == 10_000 else None,
        accuracy=f"relative difference {difference:.1e}",
    )


def whole_call():
    tracts = data.read(data.ATLAS)

    def shrink():
        return eb.shrink("estimate", "se", data=tracts, method="close-npmle").mean

    name = "`close-npmle` on the Atlas tracts"
    return Figure(name, best_time(shrink), "mixsqp", peers.mixsqp_atlas_time(), at_most=1 / 40)


def figures():
    yield bandwidth(1_000)
    yield bandwidth(10_000)
    if data.data_path(data.ATLAS).exists():
        yield whole_call()
