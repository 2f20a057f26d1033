"""What is recorded of each model that release 0.1 stored."""

import warnings

import empbayes as eb


def scores(model, rows):
    """Every kind of summary, by name. `rows` holds the arguments of `Model.posterior`."""
    rows = dict(rows)
    make = {"proportions": eb.proportions, "differences": eb.differences}
    given = [make[name](*rows.pop(name)) for name in make if name in rows]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", eb.EmpbayesWarning)
        post = model.posterior(*given, **rows)
        return {
            "mean": post.mean,
            "sd": post.sd,
            "log_marginal": post.log_marginal,
            "lfsr": post.lfsr,
            "lfdr": post.lfdr,
            "m": post.moments()[0],
            "s": post.moments()[1],
            "lower": post.interval(0.9)[0],
            "upper": post.interval(0.9)[1],
            "hpd": post.hpd(0.9).length,
            "region": post.region(0.9).length,
        }
