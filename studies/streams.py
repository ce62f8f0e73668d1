"""The simulations of SIR for data streams (Chavent et al. 2014), with regimes beside them."""

import time

import numpy as np
from common import Study

from slicespan import SIR, StreamSIR, StudentSIR, plot, proximity
from slicespan.datasets import chain_covariance, make_stream
from slicespan.viz.style import PALETTE

COMBINED = ("regimes", "adaptive")


def follow(blocks, estimator=None, combine="regimes"):
    """Yield the stream after each block."""
    stream = StreamSIR(estimator, combine=combine)
    return (stream.partial_fit(X, y) for X, y, _ in blocks)


def last(streams):
    return list(streams)[-1]


def on_union(blocks):
    return SIR(1).fit(np.vstack([block.X for block in blocks]), np.hstack([block.y for block in blocks]))


def quality(model, block):
    return proximity(model.components_, block.directions, chain_covariance(block.X.shape[1]))


def running_time(study):
    usual = {"n_blocks": 20, "n_features": 10, "block_size": 200}
    varied = {
        "n_blocks": [10, 30, 100, 300, 1000],
        "n_features": [10, 20, 30, 45],
        "block_size": [200, 2000, 20_000],
    }
    with study.figure("time", columns=3) as axes:
        for ax, (name, values), label in zip(axes, varied.items(), ("blocks", "predictors", "rows a block")):
            values = study.size(values, values[:2])
            streams = [make_stream(**usual | {name: value}, random_state=0) for value in values]
            methods = {own: lambda blocks, own=own: last(follow(blocks, SIR(1), own)) for own in COMBINED}
            methods["SIR on the union"] = lambda blocks: [
                on_union(blocks[: k + 1]) for k in range(len(blocks))
            ]
            for (title, method), colour in zip(methods.items(), PALETTE):
                ax.plot(
                    values, [seconds(method, blocks) for blocks in streams], "o-", color=colour, label=title
                )
            ax.set(
                xlabel=label,
                ylabel="seconds for the whole stream",
                yscale="log",
                xscale="linear" if name == "n_features" else "log",
            )
        axes[0].legend(frameon=False)


def seconds(method, blocks):
    times = []
    for _ in range(2):
        start = time.perf_counter()
        method(blocks)
        times.append(time.perf_counter() - start)
    return min(times)


def qualities(blocks):
    """Return cos² after each block, for each estimator."""
    return {
        **{own: [quality(*pair) for pair in zip(follow(blocks, combine=own), blocks)] for own in COMBINED},
        "SIR on the union": [quality(on_union(blocks[: k + 1]), block) for k, block in enumerate(blocks)],
        "the block alone": [quality(on_union([block]), block) for block in blocks],
    }


def scenarios(study):
    rows = []
    for scenario in ("stationary", "aberrant", "drift", "moderate"):
        streams = [make_stream(scenario, random_state=seed) for seed in study.seeds(30)]
        results = [qualities(blocks) for blocks in streams]
        means = {name: np.mean([result[name] for result in results], axis=0) for name in results[0]}
        sharing = [
            [b for b in blocks if np.allclose(b.directions, blocks[-1].directions)] for blocks in streams
        ]
        oracle = 1 - np.mean([quality(on_union(blocks), blocks[-1]) for blocks in sharing])
        flagged = np.mean([last(follow(blocks[:10])).regime_labels_[9] < 0 for blocks in streams])
        errors = [1 - own[-1] for own in means.values()]
        rows.append([scenario, *errors, oracle, f"{errors[0] / oracle:.2f}", f"{flagged:.0%}"])
        with study.figure(scenario, columns=3) as (left, middle, right):
            for (name, own), colour, marker in zip(means.items(), PALETTE, "osx+"):
                left.plot(np.arange(1, 21), own, marker=marker, markersize=4, color=colour, label=name)
            left.set(
                xlabel="block",
                ylabel="mean cos² with the block's β",
                xticks=[1, 5, 10, 15, 20],
                title=scenario,
            )
            left.legend(frameon=False, fontsize="small")
            plot.stream_weights(last(follow(streams[0], combine="adaptive")), ax=middle)
            plot.stream_timeline(last(follow(streams[0])), ax=right)
    headings = ["stream", *means, "SIR on the blocks that share β", "regimes / that", "block 10 flagged"]
    study.table("1 − cos² after 20 blocks of 200 × 20, mean of 30 streams", headings, rows)


def alarms(study):
    cases = {
        "normal": ({}, None),
        "t₅": ({"law": "student"}, None),
        "serial correlation 0.9, blocks of 2,000": ({"serial_correlation": 0.9, "block_size": 2000}, None),
        "Cauchy, Student SIR blocks": ({"law": "cauchy"}, StudentSIR()),
    }

    def flags(scenario, n_blocks, options, estimator):
        streams = (
            make_stream(scenario, n_blocks, random_state=[1, seed], **options) for seed in study.seeds(100)
        )
        return (
            np.array([last(follow(blocks, estimator)).history_["verdict"] for blocks in streams])
            != "consistent"
        )

    rows = [
        [
            name,
            f"{flags('stationary', 20, *case).mean():.2%}",
            *(f"{flags(own, 10, *case)[:, 9].mean():.0%}" for own in ("drift", "moderate")),
        ]
        for name, case in cases.items()
    ]
    study.table(
        "Verdicts over 100 streams",
        ["predictors", "false alarms", "drift found at once", "moderate drift found at once"],
        rows,
    )


if __name__ == "__main__":
    study = Study(__file__, __doc__)
    for part in (running_time, scenarios, alarms):
        part(study)
