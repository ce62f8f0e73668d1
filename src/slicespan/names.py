"""The words that options take. Nothing heavy is imported, so that `--help` can list them."""

from pathlib import Path

BASES = ("slices", "polynomial", "spline")
PRIORS = ("ridge", "tikhonov", "pca", "pca-ridge", "pca-tikhonov")
COMBINATIONS = ("regimes", "adaptive", "average")
#: Each file in `reduce/methods` is a method, and is named for it.
METHODS = tuple(
    sorted(file.stem.replace("_", "-") for file in Path(__file__).parent.glob("reduce/methods/[a-z]*.py"))
)
