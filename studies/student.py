"""The simulations of Student SIR (Chiancone, Forbes and Girard 2017), and the choice of dimension."""

import numpy as np
from common import Study

from slicespan import SIR, RefinedSIR, StudentSIR, plot, proximity, select_dimension
from slicespan.datasets import make_model
from slicespan.viz.style import BLUE, ORANGE

KINDS = {"SIR": (SIR, ORANGE), "Student SIR": (StudentSIR, BLUE)}
LAWS = ("normal", "cauchy", "mixture")


def illustration(study):
    X, y, truth = make_model("sine", 100, random_state=0)
    model = SIR(1).fit(X, y)
    with study.figure("sine", columns=2) as (left, right):
        left.scatter(X[:, 0], y, s=14, color=BLUE)
        left.set(xlabel="the first predictor", ylabel="y", title="y = sin(πt/2) + noise, n = 100, p = 10")
        plot.index(model, X, y, ax=right).set_title(
            f"SIR: proximity {proximity(model.components_, truth):.2f}"
        )


def mean_proximities(study, model, law, n_slices, draws, kinds=(SIR, StudentSIR)):
    samples = [make_model(model, law=law, random_state=seed) for seed in study.seeds(draws)]
    return [
        np.mean([proximity(kind(len(B), n_slices=n_slices).fit(X, y).components_, B) for X, y, B in samples])
        for kind in kinds
    ]


def models(study):
    kinds = SIR, StudentSIR, RefinedSIR
    rows = [
        [
            model,
            *(
                "{:.2f} / {:.2f} / {:.2f}".format(*mean_proximities(study, model, law, 5, 100, kinds))
                for law in LAWS
            ),
        ]
        for model in ("I", "II", "III")
    ]
    study.table(
        "Mean proximity, SIR / Student SIR / refined SIR: n = 200, p = 10, 5 slices, 100 draws",
        ["model", *LAWS],
        rows,
    )
    counts = study.size([3, 5, 10, 15, 20], [5, 10])
    with study.figure("slices", columns=3) as axes:
        for ax, model in zip(axes, ("I", "II", "III")):
            for law, style in (("normal", ":"), ("cauchy", "-")):
                means = np.array([mean_proximities(study, model, law, count, 50) for count in counts])
                for (name, (_, colour)), own in zip(KINDS.items(), means.T):
                    ax.plot(counts, own, style, marker="o", color=colour, label=f"{name}, {law}")
            ax.set(
                xlabel="slices",
                ylabel="mean proximity",
                title=f"Model {model}",
                ylim=(0, 1.03),
                xticks=counts,
            )
        axes[0].legend(frameon=False, fontsize="small")


def dimension(study):
    sizes, rows = study.size([200, 400, 1000, 5000], [200, 400]), []
    with study.figure("dimension", columns=2) as axes:
        for ax, law in zip(axes, LAWS):
            for name, (kind, colour) in KINDS.items():
                shares = np.array([shares_right(study, kind, law, n) for n in sizes])
                ax.semilogx(sizes, shares[:, 0], "o-", color=colour, label=f"{name}, default")
                ax.semilogx(sizes, shares[:, 1], "s:", color=colour, label=f"{name}, BIC")
                rows.append(
                    [name, law, *(f"{own[0]:.1%} / {own[1]:.1%}" for own in shares), f"{shares[0, 2]:.1%}"]
                )
            ax.set(
                xlabel="n", ylabel="share of draws with d = 2", title=f"Model III, {law}", ylim=(-0.03, 1.03)
            )
        for ax in axes:
            ax.set_xticks(sizes, map(str, sizes)), ax.minorticks_off()
        axes[0].legend(frameon=False, fontsize="small")
    headings = ["method", "predictors", *(f"n = {n:,}" for n in sizes), "d = 0 on noise, n = 200"]
    study.table("Right dimension on Model III, default / BIC: 400 draws at n = 200, else 100", headings, rows)


def shares_right(study, kind, law, n):
    outcomes = []
    for seed in study.seeds(400 if n == 200 else 100):
        random = np.random.default_rng([n, seed])
        X, y, _ = make_model("III", n, law=law, random_state=random)
        by_bic = select_dimension(kind(), X, y, criterion="bic", max_dimension=3).dimension
        outcomes.append(
            [
                kind().fit(X, y).dimension_ == 2,
                by_bic == 2,
                not kind().fit(X, random.normal(size=n)).dimension_,
            ]
        )
    return np.mean(outcomes, axis=0)


if __name__ == "__main__":
    study = Study(__file__, __doc__)
    for part in (illustration, models, dimension):
        part(study)
