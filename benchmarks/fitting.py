"""SIR and Student SIR in memory, beside their peers."""

from functools import partial

from slicespan import SIR, RefinedSIR, StudentSIR
from tests import textbook

from .timing import catalogue, duration, peak_bytes, row, seconds, sliced_lda, statsmodels_sir, table

SHAPES = [(362_887, 46, 100), (2_000_000, 10, 10), (30_000, 352, 19), (10_000, 1_500, 10), (200, 10, 5)]


def main():
    table("SIR", "n × p, slices", "SIR.fit", "XᵀX", "scikit-learn", "statsmodels", "speed-up", "extra memory")
    for n, p, n_slices in SHAPES:
        X, y = catalogue(n, p)
        fit = partial(SIR(n_slices=n_slices).fit, X, y)
        repeats = 200 if n < 1000 else 5
        calls = [
            fit,
            partial(X.T.__matmul__, X),
            partial(sliced_lda, X, y, n_slices),
            partial(statsmodels_sir, X, y, n_slices),
        ]
        times = [seconds(call, repeats) for call in calls]
        peer = times[2] if n < 1000 else min(times[2:])
        memory = f"{peak_bytes(fit) / X.nbytes:.0%} of X" if n > 100 * p else ""
        row(f"{n:,} × {p:,}, {n_slices}", *map(duration, times), f"{peer / times[0]:.1f}×", memory)

    table("Student and refined SIR, t₅ predictors", "fit", "time", "peer", "its time", "speed-up")
    X, y = catalogue(30_000, 46, "student")
    model, found = StudentSIR(3, n_slices=100), {}
    ours = seconds(partial(model.fit, X, y))
    S = textbook.indicators(textbook.equal_slices(y, 100))
    plain = seconds(lambda: found.update(textbook.plain_em(X, S, 3, model.tol)), 1)
    peer = f"plain EM ({found['n_iter']} iterations to our {model.n_iter_})"
    row("StudentSIR, 30,000 × 46, d = 3", duration(ours), peer, duration(plain), f"{plain / ours:.0f}×")
    X, y = catalogue(362_887, 46, "student")
    plain = seconds(partial(statsmodels_sir, X, y, 100))
    for model in (StudentSIR(3, n_slices=100), StudentSIR(n_slices=100), RefinedSIR()):
        ours = seconds(partial(model.fit, X, y), budget=10)
        row(
            f"{type(model).__name__}, 362,887 × 46, d = {model.n_components}",
            duration(ours),
            "statsmodels' plain SIR",
            duration(plain),
            f"{plain / ours:.2g}×",
        )

    table("Against plain SIR, t₅ predictors, default settings", "fit", "time", "SIR", "ratio")
    X, y = catalogue(400_000, 44, "student")
    plain = seconds(partial(SIR().fit, X, y))
    ours = seconds(partial(StudentSIR().fit, X, y))
    row("StudentSIR, 400,000 × 44", duration(ours), duration(plain), f"{ours / plain:.1f}×")
