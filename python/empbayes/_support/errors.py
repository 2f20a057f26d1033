"""The package's warning, and the message for a missing extra."""

import importlib
import os
import sys
import warnings
from types import ModuleType

_EXTRAS = {
    "cli": "pyarrow python-calamine pyreadstat",
    "plot": "matplotlib",
    "lasso": "scikit-learn",
    "dask": "'dask[dataframe,distributed]'",
}


class EmpbayesWarning(UserWarning):
    """A result was computed, with a caveat that its user should know.

    Examples
    --------
    >>> import warnings
    >>> import empbayes as eb
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", eb.EmpbayesWarning)
    ...     post = eb.shrink([1.0, 2.0, 5.0], [1.0, 1.0, 0.0])
    >>> print(caught[0].message)
    1 row has se = 0: left out of the fit, and taken as exact
    """


def warn(message: str) -> None:
    """Warn at the first caller outside the package."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, EmpbayesWarning, stacklevel=level)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"this needs the '{extra}' extra: pip install {_EXTRAS[extra]}"
        raise ImportError(message) from error
