"""A posterior beside the effects that its rows were drawn from."""

import numpy as np


def coverage(post, theta):
    lower, upper = post.interval(0.95)
    return np.mean((lower <= theta) & (theta <= upper))
