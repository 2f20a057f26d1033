"""Chen's §4 on the Opportunity Atlas files: the calibrated simulation, and top-third selection."""

import argparse

import numpy as np

import empbayes as eb
from bench import data

METHODS = [
    "naive",
    "independent-gauss",
    "independent-npmle",
    "close-gauss-parametric",
    "close-gauss",
    "close-npmle",
    "close",
]


def exercises():
    """(name, options of the simulation, further options of the selection)."""
    zones = {"by": "czname", "within": "czname"}
    rank = {"data": data.read("oa_tract_kfr_black.csv")}
    yield "Top-20 probability", {"data": data.read(data.ATLAS)}, {}
    yield "Mean rank", rank, zones
    yield "Mean rank, covariates", {**rank, "covariates": ["covariate_fit"]}, zones


def header(title, last):
    print(f"\n{title}\n\n| | {' | '.join(f'`{name}`' for name in METHODS)} | {last} |")
    print("| --- " * (len(METHODS) + 2) + "|")


def simulation(draws):
    header("Share of the oracle's gain in squared error, in percent", "`close` − `close-npmle`")
    for truth in ("npmle", "weibull"):
        for name, options, _ in exercises():
            result = eb.calibrated_simulation(
                "estimate", "se", methods=METHODS, truth=truth, draws=draws, **options
            )
            possible = (result.loss["naive"] - result.loss["oracle"]) / 100
            lead, se = result.difference("close-npmle", "close")
            cells = [f"{100 * result.gain[method]:.1f}" for method in METHODS]
            cells.append(f"{lead / possible:+.2f} ± {se / possible:.2f}")
            print(
                f"| {name}{'; Weibull' * (truth == 'weibull')} | {' | '.join(cells)} |", flush=True
            )


def selection(draws):
    header("Mean theta of the top third, in percentage points", "`close` − `close-npmle`")
    for name, options, zones in exercises():
        result = eb.validate(
            "estimate", "se", methods=METHODS, loss="top", draws=draws, **options, **zones
        )
        lead, se = result.difference("close-npmle", "close")
        cells = [f"{-100 * result.loss[method]:.2f}" for method in METHODS]
        cells.append(f"{100 * lead:+.3f} ± {100 * se:.3f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def as_published(draws):
    """Mean rank, set up as in Chen's replication code, beside his figures."""
    tracts = data.read("oa_tract_kfr_black.csv")
    print("\nAs Chen set it up\n\n| | Ours | Chen's |\n| --- | --- | --- |")
    blind = {"close-npmle": {"method": "close-npmle", "covariates": None}}
    world = eb.calibrated_simulation(
        data=tracts, covariates=["covariate_fit"], methods=blind, draws=draws
    )
    gain = 100 * world.gain["close-npmle"]
    print(f"| Share of the oracle's gain, `close-npmle` | {gain:.1f} | 86.4 |")

    rng = np.random.default_rng(0)
    chosen = np.array([_published_selection(tracts, rng) for _ in range(draws)])
    for name, lead, his in [
        ("`close-npmle` − `independent-gauss`", chosen[:, 2] - chosen[:, 1], 0.43),
        ("`independent-gauss` − `naive`", chosen[:, 1] - chosen[:, 0], 0.17),
    ]:
        error = lead.std(ddof=1) / np.sqrt(draws)
        print(f"| Top third, {name} | {lead.mean():.2f} ± {error:.2f} | {his} |")


def _published_selection(tracts, rng):
    """One draw of the coupled bootstrap, with one regression for all zones and se not inflated."""
    estimate, se, index = tracts[["estimate", "se", "covariate_fit"]].to_numpy().T
    noise = se * rng.normal(size=len(se))
    train, test = estimate + noise / 3, estimate - 3 * noise
    fitted = np.polyval(np.polyfit(index, train, 1, w=1 / se), index)
    found = []
    for method in ("naive", "independent-gauss", "close-npmle"):
        mean = fitted + eb.shrink(train - fitted, se, by=tracts.czname, method=method).mean
        top = eb.shrink(mean, se, method="naive").select(top=1 / 3, within=tracts.czname)
        found.append(100 * test[top].mean())
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100, help="draws of each exercise")
    parser.add_argument("--published", action="store_true", help="only Chen's own set-up")
    arguments = parser.parse_args()
    as_published(arguments.replicates)
    if not arguments.published:
        simulation(arguments.replicates)
        selection(arguments.replicates)


if __name__ == "__main__":
    main()
