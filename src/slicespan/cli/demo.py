"""slicespan demo"""

from pathlib import Path

import click

from . import flags


@click.command()
@click.option(
    "-o",
    "--output",
    type=flags.PATH,
    default="slicespan-demo.png",
    show_default=True,
    help="Where to save the plot.",
)
def demo(output: Path) -> None:
    """Compare SIR with Student SIR on simulated heavy-tailed data."""
    from matplotlib.figure import Figure

    from slicespan import SIR, StudentSIR, datasets, plot, proximity

    from ..atomic import atomic_write
    from ..tables import TextTable

    X, y, truth = datasets.make_model("I", 500, law="cauchy", random_state=0)
    figure, rows = Figure(figsize=(9, 3.6), layout="constrained"), []
    for ax, (name, model) in zip(
        figure.subplots(1, 2), {"SIR": SIR(1), "Student SIR": StudentSIR(1)}.items()
    ):
        direction = model.fit(X, y).components_[0]
        closeness = proximity(direction, truth)
        scaled = direction * (truth[0] @ truth[0]) ** 0.5 / (direction @ direction) ** 0.5
        rows.append([name, f"{closeness:.3f}", *(f"{value:.2f}" for value in scaled[:5])])
        plot.index(model, X, y, ax=ax).set_title(f"{name}: proximity {closeness:.3f}", loc="left")
    with atomic_write(output) as file:
        figure.savefig(file, format="png", dpi=130)
    title = "500 rows of 10 Cauchy predictors, and y = 1 + 0.6 x1 - 0.4 x2 + 0.8 x3 + noise"
    rows.append(["truth", "1", *(f"{value:.2f}" for value in truth[0, :5])])
    click.echo(TextTable(title, ["", "proximity", "x1", "x2", "x3", "x4", "x5"], rows))
    click.echo(f"\nSaved the plot as {output}. Next: slicespan fit YOUR_FILE --target COLUMN")
