"""Chen's §4 on the Opportunity Atlas files: the calibrated simulation, and top-third selection."""

import argparse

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100, help="draws of each exercise")
    draws = parser.parse_args().replicates
    simulation(draws)
    selection(draws)


if __name__ == "__main__":
    main()
