"""Ways to see the columns: as they are, straightened, or as the principal components of treated spectra."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from ..core.arrays import Array, about_the_mean, is_rounding, or_one, weighted_quantile
from ..core.chunk import Chunk
from ..core.folds import thinned
from ..core.wide import leading_axes
from ..model.preprocessing import learn_transforms
from ..model.schema import Schema
from ..model.surface import Bands, Straightening, View

_LEVELS = (np.arange(100) + 0.5) / 100
# Where asinh may be centred, among those levels, and how wide its straight part may be, in spreads.
_CENTRES, _WIDTHS = [0, 5, 25, 50, 75, 99], np.array([0.025, 0.075, 0.25, 0.75, 2.5, 25])
_SOFT_WIDTH = 1.5
_SHAPE_ROWS, _MOST_COMPONENTS, _SIGNAL_COMPONENTS = 2000, 300, 20
_FEWEST_BANDS, _NEIGHBOURS_CORRELATION = 20, 0.9
_BANDS_PER_WINDOW, _WINDOWS = 25, (11, 21)


def column_view(rows: Chunk, shape: str, projection: Array | None = None) -> View:
    """Return the columns, or their projections, standardised.

    `shape` is "plain"; "soft", which compresses both tails; or "normal", which also takes out skewness.
    """
    rows = thinned(rows, _SHAPE_ROWS) if shape == "normal" else rows
    z, mean = about_the_mean(rows.X, rows.weights)
    values = z if projection is None else z @ projection
    spread = np.sqrt(rows.weights @ values**2 / rows.weights.sum())
    centre, gain, bent = (
        np.zeros(len(spread)),
        np.where(spread > 0, 1 / or_one(spread), 0),
        np.zeros(len(spread), bool),
    )
    if shape != "plain":
        some = thinned(rows._replace(X=values), _SHAPE_ROWS)
        quantiles = weighted_quantile(some.X, _LEVELS, some.weights)
        bent = (np.diff(quantiles, axis=0) > 1e-9 * spread).sum(axis=0) > 1
        robust = (quantiles[84] - quantiles[15]) / 2
        width = or_one(np.where(robust > 1e-9 * spread, robust, spread))
        best = _most_normal(quantiles, width) if shape == "normal" else (quantiles[50], _SOFT_WIDTH * width)
        centre, gain = np.where(bent, best[0], 0), np.where(bent, 1 / best[1], gain)
    draft = Straightening(centre, gain, bent, np.zeros(len(gain)), np.ones(len(gain)))
    z, shift = about_the_mean(draft(values), rows.weights)
    scale = or_one(np.sqrt(rows.weights @ z**2 / rows.weights.sum()))
    return View(None, mean, projection, draft._replace(mean=shift, scale=scale))


def _most_normal(quantiles: Array, spread: Array) -> tuple[Array, Array]:
    """Return for each column the c and s whose asinh((x − c)/s) has the straightest normal plot."""
    centres, widths = (
        np.repeat(quantiles[_CENTRES], len(_WIDTHS), axis=0),
        np.tile(np.outer(_WIDTHS, spread), (len(_CENTRES), 1)),
    )
    shapes = np.arcsinh((quantiles[:, None] - centres) / widths)
    shapes -= shapes.mean(axis=0)
    straightness = np.tensordot(ndtri(_LEVELS), shapes, 1) / or_one(np.linalg.norm(shapes, axis=0))
    # Mirror images tie where a column is symmetric. The slope settles that, and not rounding.
    best, columns = (
        (straightness + 1e-10 * np.arange(len(centres))[:, None]).argmax(axis=0),
        np.arange(len(spread)),
    )
    return centres[best, columns], widths[best, columns]


def component_view(rows: Chunk, bands: Bands | None, scaling: str) -> View:
    """Return the principal components, with their own variances, which sum to one.

    Columns are first divided by their "spread" or their "noise". With "none", the bands share one divisor.
    """
    rows = thinned(rows, _SHAPE_ROWS)
    z, mean = about_the_mean(rows.X if bands is None else bands(rows.X), rows.weights)
    z *= np.sqrt(rows.weights / rows.weights.sum())[:, None]
    spread = np.linalg.norm(z, axis=0)
    scale = np.where(is_rounding(spread, mean), np.inf, spread)
    if bands is not None and (own := z[:, bands.columns]).any():
        divisors = _noise(own) if scaling == "noise" else np.ones(own.shape[1])
        # The spectrum as a whole counts as much as three of any other columns.
        scale[bands.columns] = divisors * np.linalg.norm(own / divisors) / np.sqrt(3)
    if not (z := z / scale).any():
        return View(bands, mean, np.zeros((len(mean), 1)))
    variances, axes = leading_axes(z, _MOST_COMPONENTS)
    return View(bands, mean, (axes / scale).T / np.sqrt(variances.sum()))


def _noise(z: Array) -> Array:
    """Return the size of what leading components leave of each column."""
    spread = or_one(np.linalg.norm(z, axis=0))
    variances, axes = leading_axes(z / spread, min(len(z) // 5, z.shape[1] // 5, _SIGNAL_COMPONENTS))
    left = np.maximum(1 - variances @ axes**2, 0) * spread**2
    return np.sqrt(left + 0.1 * np.median(left) + 1e-10 * np.mean(spread**2))


def band_columns(rows: Chunk, schema: Schema) -> Array | None:
    """Return the columns of a spectrum, if there is one: many, named by numbers, each much like the next."""
    families = defaultdict(list)
    for column, name in enumerate(schema.column_names()):
        if parts := re.fullmatch(r"([^\d=]*?)\d+(?:\.\d+)?(\D*)", name):
            families[parts.groups()].append(column)
    columns = np.array(max(families.values(), key=len, default=[]))
    if len(columns) < _FEWEST_BANDS:
        return None
    rows = thinned(rows, 500)
    z = about_the_mean(rows.X[:, columns], rows.weights)[0]
    z /= or_one(np.linalg.norm(z, axis=0))
    return columns if np.median(np.sum(z[:, 1:] * z[:, :-1], axis=0)) > _NEIGHBOURS_CORRELATION else None


def treatments(columns: Array, schema: Schema) -> Iterator[tuple[str, Bands]]:
    """Yield the usual treatments of spectra, by name."""
    own = Schema(len(columns), [schema.name(column) for column in columns.tolist()])
    window = int(np.clip(len(columns) // _BANDS_PER_WINDOW, *_WINDOWS)) | 1
    first, second = f"savgol:{window}:2:1", f"savgol:{window}:2:2"
    chains = {
        "raw spectra": [],
        "SNV": ["snv"],
        "first derivative": [first],
        "SNV and first derivative": ["snv", first],
        "SNV and second derivative": ["snv", second],
    }
    for name, steps in chains.items():
        yield name, Bands(columns, learn_transforms(steps, own, np.empty(0)))
