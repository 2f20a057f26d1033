"""The commands' options and help."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any

from empbayes._support.installation import VERSION

_EXAMPLES = {
    "shrink": [
        "empbayes shrink tracts.csv --estimate y --se y_se --covariates poverty --by zone \\\n"
        "      --top 0.33 --plot fit.png -o out.csv",
        "cat tests.csv | empbayes shrink --above 0 --fdr 0.1 --outputs mean,lfsr > out.csv",
    ],
    "fit": [
        "empbayes fit history.parquet -o model.json",
        "empbayes fit tests.csv --successes clicks_a,clicks_b --trials n_a,n_b --lift -o m.json",
    ],
    "score": ["empbayes score model.json 'new/*.parquet' --outputs mean,sd -o scored.parquet"],
    "effects": [
        "empbayes effects schools.csv --covariates poverty --above 0.1 --plot effects.png",
        "empbayes effects trials.csv --method random-effects -o figures.csv",
    ],
    "validate": ["empbayes validate tracts.csv --methods naive,independent-gauss,close"],
    "diagnose": ["empbayes diagnose tracts.csv.gz --method independent-gauss"],
    "transfer": [
        "empbayes transfer sites.csv --target 0.31 0.12",
        "empbayes transfer sites.csv --target leave-one-out -o regions.csv",
    ],
}
_METHODS = (
    "close (the default), close-npmle, close-gauss, close-gauss-parametric, independent-npmle, "
    "independent-gauss, random-effects, ash or naive"
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")  # −1e-3 is not an option


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _make_parser()
    options, rest = parser.parse_known_args(arguments)
    if unknown := [word for word in rest if word.startswith("-") and word != "-"]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if options.command is not None and options.cmake_dir:
        parser.error("--cmake-dir takes no command")
    if options.command is not None:
        options.files = [*options.files, *rest]  # argparse leaves files that follow an option
    elif not options.cmake_dir:
        parser.error("name a command")
    return options


def _make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="empbayes",
        description="Empirical Bayes on files of estimates and their uncertainty.",
        epilog=_examples([lines[0] for lines in _EXAMPLES.values()]),
    )
    parser.add_argument("--version", action="version", version=f"empbayes {VERSION}")
    parser.add_argument("--cmake-dir", action="store_true", help="print the CMake package's folder")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str, *groups: Callable[[Any], None]) -> None:
        own = commands.add_parser(
            name, help=purpose, description=purpose, epilog=_examples(_EXAMPLES[name])
        )
        for add in (*groups, _files):
            add(own)

    fitting = (_columns, _counts, _covariates, _fit_columns, _method)
    command(
        "shrink", "fit, then score the same rows", *fitting, _joint, _results, _selection, _plot
    )
    command("fit", "fit a model to data of any size, and save it", *fitting, _joint)
    command(
        "score",
        "score data of any size with a saved model",
        *(_model, _columns, _counts, _covariates, _joint, _results, _selection),
    )
    command("effects", "describe the true effects: mean, sd, quantiles", *fitting, _effects, _plot)
    command(
        "validate",
        "estimate how well each method does on these data",
        *(_columns, _counts, _covariates, _fit_columns, _validation, _seed, _plot),
    )
    command("diagnose", "check a method's assumptions on these data", *fitting, _seed)
    command(
        "transfer", "a region for a new population, from similar ones", _columns, _transfer, _seed
    )
    return parser


def _examples(lines: list[str]) -> str:
    return "\n  ".join(["examples:", *lines])


def _model(parser: Any) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, from `empbayes fit`")
    parser.add_argument(
        "--unseen",
        choices=["error", "prior"],
        default="error",
        help="for a category that the fit never saw: an error (default), or the levels' prior",
    )


def _files(parser: Any) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        default=[],
        metavar="FILE",
        help="CSV (gzipped too), Parquet, Excel, Stata or SPSS files, globs or folders; "
        "standard input if - or none",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core")
    parser.add_argument("-q", "--quiet", action="store_true", help="no summary or progress bar")
    add = parser.add_argument_group("reading text (by default, found from the file)").add_argument
    add("--delimiter", metavar="CHAR", help="one character, or 'tab'")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="the decimal mark: . or ,")
    add(
        "--thousands", metavar="CHAR", help="the separator of thousands, or 'space' (default: none)"
    )
    add("--brackets", choices=["negative", "ignore"], help="as in (1.5) (default: an error)")
    add("--skip", type=int, metavar="N", help="the number of lines above the header")
    add("--encoding", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--missing", action="append", metavar="TEXT", help="a further way to write a missing value")
    add("--no-quotes", action="store_true", default=None, help='take every " as part of the text')
    add("--totals", choices=["drop", "keep"], help="rows labelled as totals (default: an error)")
    add("--sheet", metavar="NAME", help="of an Excel workbook (default: the first that fits)")


def _columns(parser: Any) -> None:
    parser.add_argument("--estimate", action="append", metavar="COL", help="default: estimate")
    parser.add_argument("--se", action="append", metavar="COL", help="or one number; default: se")
    parser.add_argument("--df", metavar="COL", help="degrees of freedom of se, or one number")
    add = parser.add_argument_group("uncertainty in another form, in place of --se").add_argument
    add("--variance", metavar="COL", help="the square of se, or one number")
    add("--lower", metavar="COL", help="the lower limit of a confidence interval")
    add("--upper", metavar="COL", help="its upper limit")
    add("--margin", metavar="COL", help="the margin of error, or one number")
    add("--t", metavar="COL", help="the t or z statistic")
    add("--p", metavar="COL", help="the two-sided p-value")
    add("--interval-level", type=float, metavar="L", help="of limits or margins (default: 0.95)")
    add(
        "--log",
        action=argparse.BooleanOptionalAction,
        help="the estimates are ratios: shrink their logs, and give ratios; --no-log takes what "
        "look like ratios as they are",
    )


def _joint(parser: Any) -> None:
    parser.add_argument_group("several estimates for each row").add_argument(
        "--error-correlation",
        metavar="R",
        help="shrink the columns --estimate a,b,c with --se x,y,z together: independent, estimate, "
        "one number, or those of the pairs ab,ac,bc",
    )


def _counts(parser: Any) -> None:
    add = parser.add_argument_group("counts, in place of --estimate and --se").add_argument
    add("--successes", metavar="COLS", help="one column for a proportion, or a,b for a less b")
    add("--trials", metavar="COLS", help="as many columns, or numbers for all rows")
    add("--lift", action="store_true", help="for two arms, a over b less 1 in place of a less b")
    add("--events", metavar="COL", help="for a rate")
    add(
        "--exposure",
        metavar="COL",
        help="time or population at risk, or expected count; or a number",
    )


def _covariates(parser: Any) -> None:
    parser.add_argument("--covariates", action="append", metavar="COLS", help="as a,b,c")
    parser.add_argument(
        "--by", action="append", metavar="COLS", help="groups, each with its own fit"
    )


def _fit_columns(parser: Any) -> None:
    add = parser.add_argument
    add("--categorical", action="append", metavar="COLS", help="covariates that are numeric codes")
    add("--weights", metavar="COL", help="the rows' weights in the likelihood")
    add(
        "--se-from-estimate",
        choices=["yes", "no"],
        help="whether se was computed from the estimate itself (default: decided from the data)",
    )
    add(
        "--reported-beyond",
        type=float,
        metavar="Z",
        help="only rows with |z| past Z are at hand; 0 for all (default: decided from the data)",
    )
    add("--reported-sides", type=int, choices=[1, 2], help="1 for only the side of 0 that Z is on")
    add(
        "--empirical-null",
        action="store_true",
        default=None,
        help="fit the shift and scale of the z-scores of rows with no effect",
    )


def _method(parser: Any) -> None:
    add = parser.add_argument_group("method").add_argument
    add("--method", help=_METHODS)
    add("--moments", help="in place of the method's own, such as local-linear")
    add("--shape", help="in place of the method's own, such as npmle")
    add("--on", metavar="COL", help="let the prior depend on this column, in place of se")
    add("--symmetric", action="store_true", default=None, help="a prior symmetric about 0")
    add("--bounds", nargs=2, type=float, metavar=("LOW", "HIGH"), help="limits on the prior's mean")


def _results(parser: Any) -> None:
    add = parser.add_argument_group("results").add_argument
    add(
        "--outputs",
        action="append",
        metavar="NAMES",
        help="from mean, sd, lower, upper (the default four), prob_positive, lfsr, lfdr, svalue, "
        "log_marginal, expected_loss, rank, expected_rank, rank_lower and rank_upper",
    )
    add("--level", type=float, help="of the interval (default: 0.95)")
    add("--format", choices=["csv", "tsv", "parquet"], help="default: by the output's name, or csv")


def _selection(parser: Any) -> None:
    add = parser.add_argument_group("selection (adds the column `selected`)").add_argument
    add("--top", type=amount, metavar="K", help="the largest: a count, or a share such as 0.33")
    add("--bottom", type=amount, metavar="K", help="the smallest")
    add("--above", type=float, metavar="C", help="those above a cut-off")
    add("--below", type=float, metavar="C", help="those below it")
    add("--outside", type=float, metavar="C", help="those beyond ±C; needs --fdr or --probability")
    add("--fdr", type=float, metavar="Q", help="keep the false discovery rate to Q")
    add("--probability", type=float, metavar="P", help="only rows that qualify with this chance")
    add("--within", metavar="COL", help="select within each of these groups")
    add("--size", metavar="COL", help="take the share of this column's total")


def _effects(parser: Any) -> None:
    add = parser.add_argument_group("figures").add_argument
    add("--above", action="append", type=float, metavar="C", help="also the share above C")
    add("--quantile", action="append", type=float, metavar="Q", help="also this quantile")
    add("--level", type=float, help="of the intervals (default: 0.95)")


def _validation(parser: Any) -> None:
    add = parser.add_argument_group("validation").add_argument
    add("--methods", action="append", metavar="NAMES", help=f"some of {_METHODS}")
    add("--loss", help="mse, top (the default with --top) or utility (with --above)")
    add("--draws", type=int, metavar="N", help="of the coupled bootstrap")
    add("--top", type=amount, metavar="K", help="the count or share selected")
    add("--above", type=float, metavar="C", help="the cut-off for selection")
    add("--within", metavar="COL", help="select within each of these groups")


def _transfer(parser: Any) -> None:
    add = parser.add_argument_group("transfer").add_argument
    add(
        "--target",
        nargs="+",
        metavar="VALUE",
        help="the new population's ESTIMATE SE, or leave-one-out; default: one with no data",
    )
    add("--covariates", action="append", metavar="COLS", help="moderators, as a,b,c")
    add("--categorical", action="append", metavar="COLS", help="those that are numeric codes")
    add("--target-covariate", action="append", metavar="COL=VALUE", help="one for each of them")
    add("--target-df", type=float, metavar="DF", help="degrees of freedom of the target's se")
    add("--moments", help="how the prior depends on se, such as constant")
    add("--shape", help="the prior's shape, such as gaussian, kde or deconvolution")
    add("--level", type=float, help="of the region (default: 0.95)")


def _seed(parser: Any) -> None:
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")


def _plot(parser: Any) -> None:
    parser.add_argument("--plot", metavar="FILE", help="draw the result in a .png, .svg or .pdf")


def amount(text: str) -> float:
    """A count if written as an integer; otherwise a share: 0.25, 25% or 1/4."""
    if text.lstrip("-").isdigit():
        return int(text)
    part, _, whole = text.replace("%", "/100").partition("/")
    if float(whole or 1) == 0:
        raise ValueError(text)
    return float(part) / float(whole or 1)
