"""Sliced inverse regression: the few directions of X that carry what it says about y."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use: scikit-learn takes a second to import, and `--help` should not wait for it.
_HOMES = {
    "analysis.choice": ["choose_method"],
    "analysis.dimension": ["select_dimension"],
    "analysis.evaluation": ["evaluate"],
    "analysis.resampling": ["bootstrap_grid", "bootstrap_loadings", "subset_stability"],
    "analysis.variables": ["backward_select", "drop_test"],
    "core.subspaces": ["proximity"],
    "data.files": ["scan"],
    "errors": ["DataError", "FitWarning", "ModelFileError", "OptionError", "SlicespanError"],
    "estimators.family": ["PHD", "SAVE", "DirectionalRegression", "SIRAlpha"],
    "estimators.mixture": ["MSIR"],
    "estimators.preprocessing": ["Preprocess"],
    "estimators.regressor": ["SIRRegressor"],
    "estimators.sir": ["SIR", "merge"],
    "estimators.sparse": ["SparseSIR"],
    "estimators.stream": ["StreamSIR"],
    "estimators.student": ["StudentSIR"],
    "modelfile": ["load", "save"],
}
_MODULES = ["datasets", "plot"]
__all__ = sorted([*_MODULES, *(name for names in _HOMES.values() for name in names)])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
