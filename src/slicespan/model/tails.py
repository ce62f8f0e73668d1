"""Student SIR's fitted law for the errors of X given y."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, centred, placed_like, row_squares
from ..core.bases import basis_times


@dataclass
class Tails:
    """The fitted error law. It gives any row its distance, and so its weight."""

    origin: Array | None
    #: A factor of S⁻¹.
    whitening: Array
    #: The whitened mean of x - origin given y is s(y) @ locations.
    locations: Array
    dof: float
    log_det: float
    #: Whether s(y) is a cell indicator, and not a smooth basis led by a constant.
    cells: bool = True

    @property
    def rank(self) -> int:
        return self.whitening.shape[1]

    @property
    def efficiency(self) -> float:
        """The information that t errors hold about a mean, as a share of what the weights suggest."""
        return 1 - 2 / (self.dof + self.rank + 2)

    def distances(self, z: Array, basis_values: Array) -> Array:
        residuals = z @ placed_like(self.whitening, z)
        residuals -= basis_times(basis_values, self.locations)
        return row_squares(residuals)

    def weights(self, distances: Array) -> Array:
        """Return (ν + p)/(ν + δ), which averages one over the training rows."""
        return (1 + self.rank / self.dof) / (1 + distances / self.dof)

    def weights_of(self, X: Array, basis_values: Array) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            return self._checked_weights(self.distances(centred(X, self.origin), basis_values))

    def weights_without_response(self, X: Array) -> Array:
        """Return weights from the part of each residual that no value of y could explain."""
        _, singular, axes = np.linalg.svd(self.locations[1:] - self.locations[0] * self.cells)
        moved = int(np.sum(singular > 1e-8 * max(singular.max(initial=0), 1)))
        across = axes[moved:].T
        rest = replace(self, whitening=self.whitening @ across, locations=self.locations[:1] @ across)
        z = centred(X, self.origin)
        return rest.weights_of(X, placed_like(np.zeros(z.shape[0], dtype=np.int64), z))

    def _checked_weights(self, distances: Array) -> Array:
        # An infinite distance would give weight zero, and hide the value that caused it.
        return self.weights(distances) + 0 * distances

    def scaled(self, dof: float, factor: float) -> "Tails":
        """Return the law with new degrees of freedom, and with S multiplied by `factor`."""
        root = np.sqrt(factor)
        log_det = self.log_det + self.rank * np.log(factor)
        return Tails(self.origin, self.whitening / root, self.locations / root, dof, log_det, self.cells)
