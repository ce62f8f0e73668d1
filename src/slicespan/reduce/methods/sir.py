"""Sliced inverse regression (Li 1991)."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...core.arrays import Array, slice_numbers, sum_by
from ...core.bases import Slices
from ...core.chunk import Chunk
from ...core.quantiles import Distribution
from ...data.source import Source
from ...model.reduction import Reduction
from ...model.running import MIN_BIN_ROWS, Running
from ..inverse_model import InverseModel
from ..response import single_slicing

# A fit keeps its sums in about this many bins of y, so that it can be merged and sliced anew.
_KEPT_BINS = 64


@dataclass(frozen=True)
class Sliced(InverseModel):
    name = "sir"
    title = "SIR"

    def fit(self, source: Source) -> Reduction:
        problem = self.pose(source)
        basis, response = problem.basis, problem.response
        if not isinstance(basis, Slices) or len(basis.cuts) > 1 or problem.space is not None:
            return self.solve(problem)
        cuts, exact = basis.cuts[0][0], response.n_distinct <= max(_KEPT_BINS, basis.size)
        fine, centres = (
            (response.distinct()[:-1], response.distinct()) if exact else _fine_bins(response, cuts)
        )
        sums = replace(problem, basis=single_slicing(fine, False)).gather()
        squares = sums.basis
        if source.schema.weighted:
            squares = source.responses().reduce(partial(_squared_weights, fine))
        origin = np.zeros(source.schema.n_features) if problem.origin is None else problem.origin
        running = Running.of_bins(origin, sums, squares, centres, exact, source.weight_totals().n_positive)
        running = replace(running, relative=source.relative_weights, design_effect=problem.design_effect)
        problem.sums = running.sliced(cuts)
        return replace(self.solve(problem), running=running.scaled(1 / source.weight_factor))


def _fine_bins(response: Distribution, cuts: Array) -> tuple[Array, Array]:
    """Return cuts that divide each slice further, and a value inside each of the bins that they make."""
    n_slices = len(cuts) + 1
    each = min(_KEPT_BINS, int(response.total) // MIN_BIN_ROWS) // n_slices
    inner = np.arange(n_slices * each)
    fine = np.union1d(cuts, response.quantiles(inner[inner % each > 0] / len(inner))) if each > 1 else cuts
    lower, upper = np.append(response.low, fine), np.append(fine, max(response.high, fine[-1]))
    return fine, np.maximum(lower / 2 + upper / 2, np.nextafter(lower, upper))


def _squared_weights(cuts: Array, rows: Chunk) -> Array:
    return sum_by(slice_numbers(rows.y, cuts), len(cuts) + 1, weights=rows.weights**2)


METHOD = Sliced
