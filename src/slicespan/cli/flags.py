"""Options that several commands share. Nothing heavy is imported here."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..names import BASES, METHODS, PRIORS

Options = dict[str, Any]
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)


class _AutoOrNumbers(click.ParamType):
    name = "number"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if str(value).lower() == "auto":
            return "auto"
        try:
            numbers = tuple(
                int(part) if part.strip().isdecimal() else float(part) for part in str(value).split(",")
            )
        except ValueError:
            self.fail(f"{value!r} is neither a number nor 'auto'.", param, ctx)
        return numbers[0] if len(numbers) == 1 else numbers


def _together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _choice(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


files = click.argument("files", nargs=-1, required=True)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead.")
page = click.option("--report", "page", type=PATH, metavar="PAGE.html", help="Also write a one-page report.")

label = click.option(
    "--label", metavar="COLUMN", help="Name outliers in the report by this column. [default: row numbers]"
)

reading = _together(
    click.option(
        "--missing", multiple=True, metavar="VALUE", help="A value that means missing; may be repeated."
    ),
    click.option(
        "--decimal", type=_choice(".", ","), help="The decimal mark, where the file leaves it in doubt."
    ),
)


target_file = click.option(
    "--target-file", type=PATH, metavar="FILE", help="A second table or cube, which has the target."
)


def table(target_required: bool = True) -> Decorator:
    return _together(
        click.option(
            "--target", required=target_required, metavar="COLUMN", help="The response; a,b for several."
        ),
        click.option(
            "--columns",
            multiple=True,
            metavar="NAMES",
            help="Predictors: names, patterns or ranges such as nm1100:nm1800, with commas. [default: all numeric]",
        ),
        click.option(
            "--exclude",
            multiple=True,
            metavar="NAMES",
            help="Columns not to use: names or patterns, with commas.",
        ),
        click.option(
            "--categorical",
            multiple=True,
            metavar="NAMES",
            help="Columns of labels: factors, or the target's classes.",
        ),
        click.option(
            "--add",
            multiple=True,
            metavar="NAME=EXPR",
            help='Make a column, as in "ug=u-g"; may be repeated.',
        ),
        click.option(
            "--where", metavar="EXPR", help='Learn only from the rows for which this holds, as in "r < 19".'
        ),
        click.option(
            "--fill", is_flag=True, help="Keep rows with gaps in X, by the median and an indicator."
        ),
        click.option(
            "--weights", metavar="COLUMN", help="Whole numbers count rows; others are relative weights."
        ),
        target_file,
        click.option("--on", metavar="KEY", help="The column by which the target file is joined."),
        reading,
    )


_components = click.option(
    "--components",
    "n_components",
    type=_AutoOrNumbers(),
    metavar="D",
    help="How many directions. [default: auto]",
)


def method(automatic: bool = True, components: bool = True) -> Decorator:
    default = "auto" if automatic else "sir"
    return _together(
        click.option("--method", type=_choice(*["auto"] * automatic, *METHODS), help=f"[default: {default}]"),
        *[_components] * components,
        click.option(
            "--slices",
            "n_slices",
            type=_AutoOrNumbers(),
            metavar="H",
            help="How many slices. [default: auto]",
        ),
        click.option(
            "--basis",
            type=_choice(*BASES),
            help="Functions of y, for sir and student.",
        ),
        click.option(
            "--alpha",
            type=_AutoOrNumbers(),
            help="From 0 (SIR) to 1 (SIR-II), for sir-alpha. [default: auto]",
        ),
        click.option(
            "--regularization",
            type=_choice("auto", "none", *PRIORS),
            help="[default: auto]",
        ),
        click.option(
            "--penalty",
            type=_AutoOrNumbers(),
            help="λ; for pca a count K; for pca-… the pair K,λ. [default: auto]",
        ),
        click.option(
            "--noise",
            type=click.FloatRange(0),
            metavar="SD",
            help="The instrument's noise, for simulated training data.",
        ),
        click.option(
            "--independent",
            is_flag=True,
            default=None,
            help="Take the rows as independent, though neighbours are alike.",
        ),
    )


preprocess = click.option(
    "--preprocess",
    multiple=True,
    metavar="STEPS",
    help="In order, with commas: log, asinh, snv, msc, savgol:WINDOW:ORDER:DERIVATIVE; or none. "
    "[default: spectra get a blend of treatments]",
)
replicates = click.option(
    "--replicates",
    metavar="COLUMN",
    help="Rows that share this column's value are one group, and not independent.",
)
prediction = _together(preprocess, replicates)

machines = _together(
    click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster."),
    click.option(
        "--workers",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Fit on a local Dask cluster of N processes.",
    ),
    click.option("--device", metavar="DEVICE", help="Fit on a GPU, such as cuda, through PyTorch or CuPy."),
)


_SCAN_OPTIONS = (
    "target",
    "columns",
    "exclude",
    "categorical",
    "add",
    "where",
    "fill",
    "weights",
    "target_file",
    "on",
    "missing",
    "decimal",
    "device",
)
_METHOD_OPTIONS = (
    "n_components",
    "n_slices",
    "basis",
    "alpha",
    "regularization",
    "penalty",
    "noise",
    "independent",
)


def for_scan(options: Options) -> Options:
    """Return the options of `scan` that were given."""
    names = {name: name for name in _SCAN_OPTIONS} | {"group": "covariate", "replicates": "groups"}
    return {name: options[flag] for flag, name in names.items() if options.get(flag)}


def for_method(options: Options) -> Options:
    """Return the options of a reducer that were given."""
    given = {name: options[name] for name in _METHOD_OPTIONS if options.get(name) is not None}
    return given | ({"regularization": None} if given.get("regularization") == "none" else {})


def asked_method(options: Options, default: str = "auto") -> str:
    return options.get("method") or ("sir-alpha" if options.get("alpha") is not None else default)
