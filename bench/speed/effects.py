"""The true effects

Each call is timed beside the default's fit to the same simulated rows, on one thread.
"""

import empbayes as eb
from bench import data
from bench.timing import Figure, best_time


def figures():
    for rows in (20, 200, 2_000, 10_000, 100_000, 1_000_000):
        estimate, se, _ = data.simulate(rows, "skewed", 0.6)
        fit = best_time(lambda y=estimate, se=se: eb.fit(y, se, threads=1))
        post = eb.shrink(estimate, se, threads=1)
        for name, call in ("mean and sd", moments), ("whole table", table):
            seconds = best_time(lambda call=call, post=post: call(post))
            yield Figure(f"`effects()`, {name}, {rows:,} rows", seconds, "the fit", fit, at_most=5)


def moments(post):
    found = post.effects()
    return found.mean, found.sd


def table(post):
    return repr(post.effects())
