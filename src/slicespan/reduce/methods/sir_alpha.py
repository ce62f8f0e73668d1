"""SIR-α (Li 1991), which mixes SIR with SIR-II."""

from dataclasses import dataclass, replace

from ... import options
from ...core.kernels import Kernel, excess_spreads, mean_square, whitened_square
from ...core.moments import Moments
from ...core.whitening import Whitening
from ...data.source import Source
from ...model.reduction import Reduction
from ..eigen import KernelMethod
from ..problem import Problem
from ..reducer import MOST_VALIDATED
from ..validation import cross_validate

# In order of preference where held-out errors tie.
_ALPHAS = (0.5, 0.25, 0.75, 0.1, 0.0, 1.0)


@dataclass(frozen=True, kw_only=True)
class Alpha(KernelMethod):
    name = "sir-alpha"
    title = "SIR-α"
    second_order = True

    alpha: float | str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not options.is_auto(self.alpha):
            options.number("alpha", self.alpha, 0, 1)

    def kernel(self, moments: Moments, whitening: Whitening) -> Kernel:
        """(1 − α) K₁² + α Σ f (V − V̄)², with K₁ SIR's kernel."""
        alpha = _ALPHAS[0] if isinstance(self.alpha, str) else self.alpha
        first = moments.between.T @ moments.between
        # V̄ = I − K₁, so V − V̄ = (V − I) + K₁.
        second = mean_square(excess_spreads(moments) + first, moments, whitening)
        return Kernel((1 - alpha) * whitened_square(first, whitening) + alpha * second, is_root=False)

    def fit(self, source: Source) -> Reduction:
        problem = self.pose(source)
        reduction = self.solve(problem)
        alpha = self._best_alpha(problem, reduction) if isinstance(self.alpha, str) else float(self.alpha)
        if isinstance(self.alpha, str) and alpha != _ALPHAS[0]:
            reduction = replace(self, alpha=alpha).solve(problem)
        return replace(reduction, chosen=reduction.chosen | {"alpha": alpha})

    def _best_alpha(self, problem: Problem, first: Reduction) -> float:
        assert first.workings is not None
        folds, prior = self.folds(problem), first.workings.prior
        dimensions = range(self.wanted or 1, (self.wanted or min(first.workings.rank, MOST_VALIDATED)) + 1)

        def error(alpha: float) -> float:
            kernel = replace(self, alpha=alpha).kernel
            validation = cross_validate(folds, kernel, [prior] if prior else None, dimensions)
            return round(validation.errors[0, max(validation.dimension, dimensions[0]) - 1], 9)

        return min(_ALPHAS, key=error)


METHOD = Alpha
