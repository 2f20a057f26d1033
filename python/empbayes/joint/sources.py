"""A joint call's rows, in memory or read anew on each pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from empbayes._support.progress import progress_bar
from empbayes.data import Schema
from empbayes.data.coding import Census
from empbayes.data.frames import is_streamed
from empbayes.data.parts import Parts
from empbayes.data.source import Merge
from empbayes.joint.request import JointRequest, make_joint_request
from empbayes.joint.table import JointTable, read_joint, schema_for_fit

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class JointReader:
    """From a part to its table. It is small, and travels to the workers."""

    request: JointRequest
    schema: Schema
    strict: bool

    def __call__(self, frame: Any) -> JointTable:
        return read_joint(self.request, frame).conformed(self.schema, strict=self.strict)


@dataclass(frozen=True)
class Stream:
    parts: Parts
    columns: list[str]
    reader: JointReader
    progress: bool | None

    def reduce(self, summarise: Callable[[JointTable], Summary], merge: Merge) -> Summary:
        work = partial(_read_and, self.reader, summarise)
        with progress_bar("fitting", "rows", total=self.parts.rows, show=self.progress) as advance:
            summary: Summary = self.parts.reduce(self.columns, work, merge, advance)
        return summary

    def collect(self) -> JointTable:
        from empbayes.streaming.dataset import gather

        table = self.reader(gather(self.parts, self.columns))
        origin = replace(table.design.origin, library=self.parts.library)
        return replace(table, design=replace(table.design, origin=origin))


def open_rows(
    estimate: Any,
    se: Any,
    data: Any,
    progress: bool | None,
    fitted: tuple[Sequence[str], Schema] | None = None,
    **arguments: Any,
) -> tuple[JointReader, JointTable | Stream]:
    """For a fit or, given a model's names and schema, for scoring."""
    strict = fitted is not None
    if data is None or not is_streamed(data):
        request = make_joint_request(estimate, se, data, fitted=fitted, **arguments)
        table = read_joint(request, data)
        schema = fitted[1] if fitted else schema_for_fit(Census.of(table.design))
        return JointReader(request, schema, strict), table.conformed(schema, strict=strict)

    from empbayes.streaming.dataset import named_columns, parts_of

    parts = parts_of(data)
    header = dict.fromkeys(parts.names, ())
    request = make_joint_request(estimate, se, header, fitted=fitted, **arguments)
    if request.error_cov is not None:
        raise ValueError("error_cov needs the rows in memory: read data into a data frame first")
    columns = named_columns(request.columns(), parts.names)
    if fitted:
        schema = fitted[1]
    else:
        with progress_bar("checking", "rows", total=parts.rows, show=progress) as advance:
            census = parts.reduce(columns, partial(_census_of, request), Census.__add__, advance)
        schema = schema_for_fit(census)
    reader = JointReader(request, schema, strict)
    return reader, Stream(parts, columns, reader, progress)


def _census_of(request: JointRequest, frame: Any) -> Census:
    return Census.of(read_joint(request, frame).design)


def _read_and(reader: JointReader, then: Callable[[JointTable], Summary], frame: Any) -> Summary:
    return then(reader(frame))
