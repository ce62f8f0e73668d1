"""Model-based SIR (Scrucca 2011): SIR over the components of a Gaussian mixture in each slice."""

from dataclasses import dataclass, replace

import numpy as np

from ...core import kernels
from ...core.arrays import or_one
from ...core.bases import Cells
from ...core.kernels import Kernel
from ...core.moments import Moments
from ...core.quantiles import Distribution
from ...core.slicing import default_slice_count
from ...core.threads import parallel_map
from ...core.whitening import Spectrum, Whitening, whiten
from ...data.memory import MemorySource
from ...data.source import Source
from ...errors import OptionError
from ..eigen import KernelMethod
from ..gaussian_mixture import component_numbers
from ..problem import Problem


@dataclass(frozen=True)
class Mixture(KernelMethod):
    name = "msir"
    title = "Model-based SIR"

    def kernel(self, moments: Moments, whitening: Whitening) -> Kernel:
        return kernels.sir(moments, whitening)

    def default_slices(self, response: Distribution, exact: bool = True) -> int:
        return default_slice_count(response, np.clip(response.total / 100, 3, 10), exact)

    def pose(self, source: Source) -> Problem:
        problem = super().pose(source)
        rows, slices = problem.source.rows("MSIR"), problem.basis
        if not isinstance(slices, Cells):
            raise OptionError("MSIR takes at most 3 responses.")
        moments, numbers = problem.moments(), slices(rows)
        whitening = whiten(moments.covariance)
        if not whitening.rank:
            return problem
        factor = whitening.matrix()
        if not problem.is_well_posed(whitening):
            # Too few rows for mixtures in every column: look for them in the leading components.
            spectrum = Spectrum(moments.covariance, or_one(np.sqrt(moments.covariance.diagonal())))
            factor = (spectrum.vectors / np.sqrt(spectrum.values))[
                :, : max(int(moments.n) // (10 * slices.size), 1)
            ]

        def split(cell: int) -> tuple[np.ndarray, np.ndarray]:
            members = np.flatnonzero((numbers == cell) & (rows.weights > 0))
            members = members[np.argsort(rows.y.reshape(rows.n_rows, -1)[members, 0], kind="stable")]
            return members, component_numbers(
                (rows.X[members] - moments.mean) @ factor, rows.weights[members]
            )

        design, sizes = np.zeros_like(numbers), list[int]()
        for members, components in parallel_map(split, range(slices.size), rows.X.size / slices.size):
            design[members] = sum(sizes) + components
            sizes.append(int(components.max()) + 1)
        cells = Cells(np.repeat(slices.positions, sizes), np.repeat(slices.levels, sizes))
        source = MemorySource([rows._replace(basis_values=design)], problem.source.schema)
        return replace(problem, source=source, basis=cells, sums=None)


METHOD = Mixture
