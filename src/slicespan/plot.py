"""Plots. Each draws on the Matplotlib axes `ax`, or on a new figure, and returns the axes."""

from .viz.fits import bootstrap_surface, eigenvalues, loadings, stability, validation
from .viz.rows import calibration, held_out, index, plane, predicted, weights
from .viz.streams import stream_errors, stream_timeline, stream_weights

__all__ = [
    "bootstrap_surface",
    "calibration",
    "eigenvalues",
    "held_out",
    "index",
    "loadings",
    "plane",
    "predicted",
    "stability",
    "stream_errors",
    "stream_timeline",
    "stream_weights",
    "validation",
    "weights",
]
