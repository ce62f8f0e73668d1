"""Do tests hold their level and intervals their coverage? What do the other methods find?"""

import numpy as np
from common import Study

import slicespan as ss
from slicespan.datasets import chain_covariance, make_model, make_predictors


def levels(study):
    rows = []
    for kind, law in (
        (ss.SIR, "normal"),
        (ss.SIR, "student"),
        (ss.StudentSIR, "normal"),
        (ss.StudentSIR, "student"),
    ):
        outcomes = []
        for seed in study.seeds(400):
            X, y, truth = make_model("I", 500, law=law, random_state=[2, seed])
            model = kind(1).fit(X, y)
            tests = [
                ss.select_dimension(kind(), X, y, criterion=own, max_dimension=1) for own in ("lr", "li")
            ]
            # Under heavy tails the scale of a direction has no simple truth, so only zero loadings are scored.
            scored = slice(None) if law == "normal" else slice(3, None)
            error = np.abs(model.components_ - truth / np.sqrt(truth @ chain_covariance(10) @ truth.T))
            outcomes.append(
                [
                    *(test.evidence["p_value"][1] < 0.05 for test in tests),
                    permutation_rejects(X, y) if kind is ss.SIR else np.nan,
                    *(
                        np.mean(ss.drop_test(kind(1), X, y, law=own).p_value[3:] < 0.05)
                        for own in ("constant", "general")
                    ),
                    np.mean((error < 1.96 * model.standard_errors_)[0, scored]),
                    bootstrap_covers(X, y, error, scored) if kind is ss.SIR else np.nan,
                ]
            )
        shares = ["" if np.isnan(share) else f"{share:.1%}" for share in np.mean(outcomes, axis=0)]
        rows.append([kind.__name__, "t₅" if law == "student" else law, *shares])
    tests = ["likelihood ratio", "Li", "permutation", "drop, constant", "drop, general"]
    title = "True nulls rejected at 0.05, and cover of 95% intervals: Model I, n = 500, 400 draws"
    study.table(title, ["method", "predictors", *tests, "cover, formula", "cover, bootstrap"], rows)


def permutation_rejects(X, y):
    result = ss.select_dimension(ss.SIR(), X, y, criterion="permutation", max_dimension=1, n_resamples=39)
    return result.evidence["p_value"][1] <= 0.05


def bootstrap_covers(X, y, error, scored):
    return np.mean(
        (error < 1.96 * ss.bootstrap_loadings(ss.SIR(1), X, y, n_resamples=50).standard_errors)[0, scored]
    )


def family(study):
    methods = {
        "SIR": ss.SIR(),
        "SAVE": ss.SAVE(),
        "SIR-II": ss.SIRAlpha(alpha=1),
        "directional regression": ss.DirectionalRegression(),
    }
    samples = [make_model("symmetric", 1000, random_state=[3, seed]) for seed in study.seeds(50)]
    rows = [
        summary(name, "(x₁ − x₂)² + 0.5e, 1,000 × 10", model, samples)
        for name, model in (methods | {"PHD": ss.PHD(), "MSIR": ss.MSIR()}).items()
    ]
    rows.append(
        summary(
            "sparse SIR",
            "(Xβ)³ + 0.5e, 5 active, 500 × 2,000",
            ss.SparseSIR(),
            list(map(sparse_sample, study.seeds(20))),
        )
    )
    study.table(
        "The first direction, with default settings",
        ["method", "y", "mean proximity", "least", "d = 1 chosen"],
        rows,
    )


def sparse_sample(seed):
    random, truth = np.random.default_rng([4, seed]), np.zeros(2000)
    truth[random.choice(2000, 5, replace=False)] = random.choice([-1, 1], 5) / np.sqrt(5)
    X = make_predictors(500, 2000, random_state=random)
    return X, (X @ truth) ** 3 + 0.5 * random.normal(size=500), truth


def summary(name, description, model, samples):
    found = np.array(
        [(ss.proximity(model.fit(X, y).components_[0], B), model.dimension_ == 1) for X, y, B in samples]
    )
    return [name, description, found[:, 0].mean(), found[:, 0].min(), f"{found[:, 1].mean():.0%}"]


if __name__ == "__main__":
    study = Study(__file__, __doc__)
    levels(study)
    family(study)
