# cython: language_level=3
"""Fitting and scoring from Cython, without the GIL."""

import os

import numpy as np

from empbayes.cpp cimport (
    FitOptions, InDoubles, MaybeFlag, Model, OutDoubles, Outputs, RowPosterior, Rows, fit
)


def row_by_row(path, const double[::1] estimate, const double[::1] se):
    """Each row's mean, sd and lower end of the 95% interval."""
    cdef Model model = Model.load(os.fsencode(path))
    cdef RowPosterior post
    cdef double[:, ::1] out = np.empty((estimate.shape[0], 3))
    cdef Py_ssize_t i
    with nogil:
        for i in range(estimate.shape[0]):
            post = model.posterior(estimate[i], se[i])
            out[i, 0] = post.mean()
            out[i, 1] = post.sd()
            out[i, 2] = post.interval(0.95).lower
    return np.asarray(out)


def in_one_batch(path, const double[::1] estimate, const double[::1] se):
    """Each row's mean; NaN for a bad row."""
    cdef Model model = Model.load(os.fsencode(path))
    cdef double[::1] mean = np.empty(estimate.shape[0])
    cdef Rows rows
    cdef Outputs outputs
    rows.estimate = InDoubles(&estimate[0], estimate.shape[0])
    rows.se = InDoubles(&se[0], se.shape[0])
    outputs.mean = OutDoubles(&mean[0], mean.shape[0])
    with nogil:
        model.score(rows, outputs)
    return np.asarray(mean)


def fitted(const double[::1] estimate, const double[::1] se, const double[::1] weights):
    """The default's model, as the text of its file."""
    cdef Rows rows
    cdef FitOptions options
    cdef Model model
    rows.estimate = InDoubles(&estimate[0], estimate.shape[0])
    rows.se = InDoubles(&se[0], se.shape[0])
    options.weights = InDoubles(&weights[0], weights.shape[0])
    options.se_from_estimate = MaybeFlag(False)
    with nogil:
        model = fit(rows, options)
    return model.to_json().decode()
