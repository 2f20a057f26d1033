"""The options of a joint fit: several --estimate and --se columns, and --error-correlation."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from empbayes.cli.names import column_or_number, listed, number, resolve
from empbayes.data.request import Request
from empbayes.joint.request import JointRequest, check_order, make_joint_request
from empbayes.streaming.arrow import ArrowParts

# Every option that has a meaning for several estimates at once.
_UNDERSTOOD = (
    *("command", "cmake_dir", "files", "output", "threads", "quiet", "format", "model", "plot"),
    *("estimate", "se", "error_correlation", "covariates", "categorical", "by", "outputs", "level"),
    "unseen",
)


class JointMeasures:
    """In the place of `Measures`. `fitted` holds a model's names."""

    computed = False

    def __init__(
        self, options: Namespace, fitted: Sequence[str] | None, for_text: Sequence[str]
    ) -> None:
        for name, value in vars(options).items():
            if value is not None and value is not False and name not in (*_UNDERSTOOD, *for_text):
                raise ValueError(f"--{name.replace('_', '-')} is not for several estimates at once")
        if vars(options).get("plot") and options.by:
            raise ValueError("--plot draws one group's correlation, so it cannot go with --by")
        self._estimates: Sequence[str] = options.estimate or fitted or ()
        if not self._estimates or not options.se:
            raise ValueError("name the columns with --estimate a,b and --se a_se,b_se")
        self._errors, self._correlation = options.se, options.error_correlation
        self._fitted, self._anchor = fitted, (listed(options.estimate) or self._estimates)[0]

    @property
    def anchors(self) -> dict[str, str]:
        return {"--estimate": self._anchor}

    def columns(self, names: list[str]) -> list[Any]:
        return [column for role in self._resolved(names) for column in role]

    def arguments(self, names: list[str]) -> dict[str, Any]:
        """Those of the scalar request that reads the covariates and groups."""
        return {"estimate": self._resolved(names)[0][0], "se": 1.0}

    def parts(self, stored: ArrowParts) -> ArrowParts:
        return stored

    def request(self, names: list[str], design: Request) -> JointRequest:
        estimates, errors = self._resolved(names)
        request = make_joint_request(
            dict(zip(self._fitted or estimates, estimates, strict=True)),
            errors if len(errors) > 1 else errors[0],
            dict.fromkeys(names, ()),
            error_correlation=_correlation(self._correlation or "estimate", len(estimates)),
            error_cov=None,
        )
        if self._fitted is not None and self._correlation == "estimate":
            raise ValueError("--error-correlation is estimated only in a fit: leave it out")
        return replace(request, design=design)

    def _resolved(self, names: list[str]) -> tuple[list[str], list[Any]]:
        estimates = [resolve(each, "--estimate", names) for each in listed(self._estimates, names)]
        errors = [column_or_number(each, "--se", names) for each in listed(self._errors, names)]
        if len(set(estimates)) < len(estimates):
            raise ValueError("--estimate names a column twice")
        if len(errors) != len(estimates) and (len(errors) > 1 or isinstance(errors[0], str)):
            raise ValueError(f"--se must name {len(estimates)} columns, or be one number")
        if self._fitted is not None:
            if len(estimates) != len(self._fitted):
                raise ValueError(f"--estimate must name {len(self._fitted)} columns, as in the fit")
            check_order("--estimate", estimates, self._fitted)
        return estimates, errors


def _correlation(text: str, d: int) -> Any:
    """A word, one number, or the pairs' in the order 12, 13, ..., 23, ..."""
    if text in ("independent", "estimate"):
        return text
    values = [number(each) for each in text.split(",")]
    if None in values or len(values) not in (1, d * (d - 1) // 2):
        raise ValueError(
            "--error-correlation must be independent, estimate, one number, or one for each of the "
            f"{d * (d - 1) // 2} pairs of columns; got {text!r}"
        )
    upper = np.zeros((d, d))
    upper[np.triu_indices(d, 1)] = values
    return upper + upper.T + np.eye(d)
