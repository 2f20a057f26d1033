"""Draw the README's picture: `python -m examples.picture docs/shrinkage.png`."""

import sys

import matplotlib.pyplot as plt

import empbayes as eb
from examples.demo import simulated_tracts


def main(path):
    post = eb.shrink(data=simulated_tracts(3000))
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
    eb.plots.moments(post, ax=left)
    eb.plots.shrinkage(post, ax=right)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    main(sys.argv[1])
