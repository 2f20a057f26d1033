"""The commands. Each hands its columns and options to the Python function of its name."""

from __future__ import annotations

import os
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from empbayes import api
from empbayes._support.checks import check_level, check_threads
from empbayes._support.errors import warn
from empbayes._support.faults import RowError
from empbayes._support.progress import progress_bar
from empbayes.cli.names import listed
from empbayes.cli.output import Output
from empbayes.cli.source import TEXT_OPTIONS, Input
from empbayes.data.frames import find_name
from empbayes.data.labels import folded
from empbayes.data.parts import one_ahead
from empbayes.data.reporting import Beyond
from empbayes.data.uncertainty import estimates
from empbayes.fitting.spec import Spec
from empbayes.model.model import Model
from empbayes.model.posterior import DEFAULT_OUTPUTS, OUTPUTS, Posterior, check_outputs
from empbayes.model.ranking import RANK_COLUMNS
from empbayes.streaming import writing

_SELECTION = ("top", "bottom", "above", "below", "outside", "fdr", "probability")


@dataclass(frozen=True)
class _Run:
    options: Namespace
    input: Input
    output: Output
    scratch: str

    def given(self, *names: str) -> dict[str, Any]:
        """The columns, the threads, and those of the options `names` that were set."""
        given = {"estimate": self.input.request, **_chosen(self.options, "threads", *names)}
        if answer := vars(self.options).get("se_from_estimate"):
            given["se_from_estimate"] = answer == "yes"
        z, sides = (vars(self.options).get(f"reported_{name}") for name in ("beyond", "sides"))
        if z is not None:
            given["reported"] = Beyond(z, sides or 2)
        elif sides:
            raise ValueError("--reported-sides needs --reported-beyond")
        if vars(self.options).get("empirical_null"):
            given["empirical_null"] = True
        return given

    def for_fit(self) -> dict[str, Any]:
        given = self.given("method", "moments", "shape", "symmetric", "bounds")
        if self.input.on is not None:
            from empbayes.fitting.moments.spline import Spline

            if not isinstance(Spec.of(given).moments, Spline):
                raise ValueError("--on needs the spline moments: add --moments spline")
            given["moments"] = Spline(on=self.input.on)
        return given


def carry_out(options: Namespace) -> None:
    pa.enable_signal_handlers(False)  # Arrow would catch Ctrl-C while it reads, and may lose it
    if check_threads(options.threads):
        pa.set_cpu_count(options.threads)
    if vars(options).get("level") is not None:
        check_level(options.level)
    output = Output(options)
    typed = options.command == "fit" or output.format == "parquet"
    model = api.load(options.model) if options.command == "score" else None
    with tempfile.TemporaryDirectory(prefix="empbayes-") as scratch:
        rows = _open(options, scratch, model, typed=typed)
        if options.command not in ("shrink", "score"):
            output.check_apart(rows.files)
        run = _Run(options, rows, output, scratch)
        try:
            _COMMANDS[options.command](run) if model is None else _score(run, model)
        except RowError as error:
            raise ValueError(rows.explain(error)) from None
        except pa.ArrowException as error:
            raise ValueError(str(error)) from None


def _open(options: Namespace, scratch: str, model: Any, *, typed: bool) -> Input:
    schema, names = model.schema if model else None, getattr(model, "names", None)
    if names is not None or vars(options).get("error_correlation") is not None:
        from empbayes.cli.joint import JointMeasures

        if model is not None and names is None:
            raise ValueError("--error-correlation is for a model of several estimates")
        joint = JointMeasures(options, names, [*TEXT_OPTIONS, "sheet"])
        return Input(options, scratch, schema, typed=typed, joint=joint)
    advice = "To shrink several estimates together, give --error-correlation"
    if len(options.estimate or ()) > 1 or len(options.se or ()) > 1:
        raise ValueError(f"--estimate and --se name one column each. {advice}")
    options.estimate, options.se = (each and each[0] for each in (options.estimate, options.se))
    try:
        return Input(options, scratch, schema, typed=typed)
    except ValueError as error:
        if "," not in (options.estimate or ""):
            raise
        raise ValueError(f"{error}. {advice}") from None


def _fitted(run: _Run, function: str, data: Any) -> Any:
    """By `shrink` or `fit`, or by its joint form."""
    if run.options.error_correlation is None:
        return getattr(api, function)(data=data, progress=run.output.progress, **run.for_fit())
    from empbayes.joint.api import fit_joint, shrink_joint

    call = shrink_joint if function == "shrink" else fit_joint
    return call(data=data, progress=run.output.progress, **run.given())


def _shrink(run: _Run) -> None:
    results = _Results(run)
    post = _fitted(run, "shrink", run.input.load())
    columns = results.of(post)
    run.output.picture("moments" if isinstance(post, Posterior) else "correlation", post)
    _write_beside_input(run, columns)
    run.output.summary(post.summary)


def _fit(run: _Run) -> None:
    data = _parsed_once(run) if run.input.is_text else run.input.parts
    model = _fitted(run, "fit", data)
    saved = os.path.join(run.scratch, "model.json")
    model.save(saved)
    with open(saved, "rb") as text, run.output.file() as file:
        shutil.copyfileobj(text, file)
    run.output.summary(model.summary)


def _parsed_once(run: _Run) -> pa.Table | str:
    """A fit takes many passes, and text is slow to read. Past one part, it goes to Parquet."""
    with closing(_read(run, run.input.in_use)) as tables:
        first = list(islice(tables, 2))
        if len(first) == 1:
            return first[0]
        path = os.path.join(run.scratch, "columns.parquet")
        with writing.replacing(path) as file:
            writing.write_tables(chain(first, tables), file, "parquet", kept=0)
    return path


def _score(run: _Run, model: Model) -> None:
    results = _Results(run)
    given = {**run.given(), "unseen": run.options.unseen}
    if results.compare_rows:
        post = model.posterior(data=run.input.load(), **given)
        _write_beside_input(run, results.of(post))
    else:
        stream: Any = model.posterior(data=run.input.parts, progress=run.output.progress, **given)
        run.output.tables(stream.tables(results.of), kept=len(run.input.names))
    run.output.summary(
        lambda: f"scored {results.rows:,} rows; {results.missing:,} had a missing value"
    )


def _effects(run: _Run) -> None:
    if run.options.plot and run.options.by:
        raise ValueError("--plot draws one group's effects, so it cannot be combined with --by")
    post = api.shrink(data=run.input.load(), progress=run.output.progress, **run.for_fit())
    level = _chosen(run.options, "level")
    further = {"above": run.options.above or (), "quantiles": run.options.quantile or ()}
    result = post.effects(**level).including(**further)
    run.output.picture("effects", post, **level)
    run.output.report(result)


def _validate(run: _Run) -> None:
    from empbayes.assess.validation import validate

    options = run.given("loss", "draws", "top", "above") | run.input.strata
    if "top" in options or "above" in options:
        options.setdefault("loss", "top" if "top" in options else "utility")
    if run.options.methods:
        options["methods"] = listed(run.options.methods)
    result = validate(
        data=run.input.load(), rng=run.options.seed, progress=run.output.progress, **options
    )
    run.output.picture("validation", result)
    run.output.report(result)


def _diagnose(run: _Run) -> None:
    from empbayes.assess.diagnosis import diagnose

    result = diagnose(data=run.input.load(), rng=run.options.seed, **run.for_fit())
    run.output.report(result)


def _transfer(run: _Run) -> None:
    from empbayes.populations.regions import transfer

    options = run.given("moments", "shape", "level", "target_df")
    target = _target(run.options.target)
    if isinstance(target, tuple) and run.options.log:
        if target[0] <= 0:
            raise ValueError(f"--target must be a positive ratio with --log; got {target[0]:g}")
        target = estimates(*target, log=True)
    if words := run.options.target_covariate:
        options["target_covariates"] = _target_covariates(words, run)
    result = transfer(data=run.input.load(), target=target, rng=run.options.seed, **options)
    if target == "leave-one-out" and run.output.named:
        table = writing.with_columns(result.to_frame(), {})
        _write_beside_input(run, dict(zip(table.column_names, table.columns, strict=True)))
        run.output.summary(lambda: result)
    else:
        run.output.report(result)


_COMMANDS = {
    "shrink": _shrink,
    "fit": _fit,
    "effects": _effects,
    "validate": _validate,
    "diagnose": _diagnose,
    "transfer": _transfer,
}


class _Results:
    """The columns that `shrink` and `score` add, checked before any row is read."""

    def __init__(self, run: _Run) -> None:
        self._selection = _chosen(run.options, *_SELECTION) | run.input.strata
        outputs = listed(run.options.outputs) or DEFAULT_OUTPUTS
        self._ranks = [name for name in outputs if name in RANK_COLUMNS]
        self._within = self._selection.get("within")
        if self._ranks and set(self._selection) == {"within"}:
            self._selection = {}
        selected = ["selected"] * bool(self._selection)
        outputs = check_outputs(outputs, [*RANK_COLUMNS, *selected])
        self._outputs = [name for name in outputs if name in OUTPUTS]
        self._names = {OUTPUTS[name]: OUTPUTS[name] for name in self._outputs}
        if run.options.lower is not None and {"lower", "upper"} & {*map(folded, run.input.names)}:
            self._names |= {end: f"posterior_{end}" for end in {"lower", "upper"} & {*self._names}}
        if joint := getattr(run.input.request, "names", None):
            if self._ranks:
                raise ValueError("--outputs: ranks are not for several estimates at once")
            self._names = {f"{a}_{b}": f"{a}_{b}" for a in joint for b in self._names}
        writing.check_new_columns([*self._names.values(), *self._ranks, *selected], run.input.names)
        self._level, self.rows, self.missing = _chosen(run.options, "level"), 0, 0
        if self._level and {"lower", "upper", "rank_lower", "rank_upper"}.isdisjoint(outputs):
            warn("--level has no effect, as --outputs names neither lower nor upper")
        relative = {"top", "bottom", "fdr", "within", "size", "svalue", *RANK_COLUMNS}
        self.compare_rows = not relative.isdisjoint([*outputs, *self._selection])

    def of(self, post: Posterior) -> dict[str, Any]:
        found = post.columns(self._outputs, **self._level)
        columns: dict[str, Any] = {self._names[name]: values for name, values in found.items()}
        if self._ranks:
            ranks = post.ranks(within=self._within, **self._level)
            columns |= {name: getattr(ranks, RANK_COLUMNS[name]) for name in self._ranks}
        if self._selection:
            columns["selected"] = post.select(**self._selection)
        self.rows += len(post.table)
        self.missing += int(post.table.missing.sum())
        return columns


def _write_beside_input(run: _Run, columns: Mapping[str, Any]) -> None:
    """Read the input again, so that the columns that only pass through are never all in memory."""
    rows = len(next(iter(columns.values())))

    def tables() -> Generator[pa.Table]:
        start = 0
        for frame in _read(run, None):
            own = slice(start, start := start + len(frame))
            if start > rows:
                break
            yield writing.with_columns(frame, {name: each[own] for name, each in columns.items()})
        if start != rows:
            raise ValueError("the input changed while it was being read")

    run.output.tables(one_ahead(tables()), kept=len(run.input.names))


def _read(run: _Run, columns: list[str] | None) -> Generator[pa.Table]:
    parts = run.input.parts
    task = "writing" if columns is None else "reading"
    with progress_bar(task, "rows", total=parts.rows, show=run.output.progress) as advance:
        yield from parts.each(columns, lambda frame: frame, advance)


def _chosen(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: vars(options)[name] for name in names if vars(options)[name] is not None}


def _target_covariates(words: list[str], run: _Run) -> pa.Table:
    """Each value as its column holds it: a number, or a label."""
    types, values = run.input.load().schema, {}
    for word in words:
        name, equals, value = word.partition("=")
        column = find_name(name, types.names)
        if not equals or column is None:
            raise ValueError(f"--target-covariate takes COL=VALUE, for a covariate; got {word!r}")
        values[column] = pa.array([value]).cast(types.field(column).type)
    return pa.table(values)


def _target(words: list[str] | None) -> Any:
    if words is None or words == ["leave-one-out"]:
        return words and words[0]
    try:
        estimate, se = map(float, words[0].split(",") if len(words) == 1 else words)
    except ValueError:
        raise ValueError(
            f"--target takes an estimate and its se, or leave-one-out; got {' '.join(words)!r} "
            "(name the files before it)"
        ) from None
    return estimate, se
