"""SIR-II (Li 1991), which is SIR-α at α = 1."""

from dataclasses import dataclass

from ...errors import OptionError, option
from .sir_alpha import Alpha


@dataclass(frozen=True, kw_only=True)
class SecondOrder(Alpha):
    title = "SIR-II"

    alpha: float | str = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha != 1:
            raise OptionError(f"{option('alpha')} does not apply to {option('method', 'sir2')}.")


METHOD = SecondOrder
