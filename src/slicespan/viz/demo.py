"""SIR beside Student SIR on simulated heavy-tailed data."""

from matplotlib.figure import Figure

from ..atomic import atomic_write
from ..core.subspaces import proximity
from ..data.inputs import as_source
from ..datasets import make_model
from ..fitting import fit_model
from ..model.file import FilePath
from ..tables import TextTable
from .rows import index


def demo(path: FilePath) -> TextTable:
    """Fit SIR and Student SIR to Cauchy predictors, and save a PNG of both, as `slicespan demo` does.

    Returns
    -------
    TextTable
        Each method's first loadings and its proximity to the truth.
    """
    X, y, truth = make_model("I", 500, law="cauchy", random_state=0)
    figure, rows = Figure(figsize=(9, 3.6), layout="constrained"), []
    for ax, (method, name) in zip(figure.subplots(1, 2), {"sir": "SIR", "student": "Student SIR"}.items()):
        model = fit_model(as_source(X, y), method, link=False, n_components=1)
        direction = model.require_reduction().components[0]
        closeness = proximity(direction, truth)
        scaled = direction * (truth[0] @ truth[0]) ** 0.5 / (direction @ direction) ** 0.5
        rows.append([name, f"{closeness:.3f}", *(f"{value:.2f}" for value in scaled[:5])])
        index(model, X, y, ax=ax).set_title(f"{name}: proximity {closeness:.3f}", loc="left")
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=130)
    title = "500 rows of 10 Cauchy predictors, and y = 1 + 0.6 x1 - 0.4 x2 + 0.8 x3 + noise"
    rows.append(["truth", "1", *(f"{value:.2f}" for value in truth[0, :5])])
    return TextTable(title, ["", "proximity", "x1", "x2", "x3", "x4", "x5"], rows)
