"""Thin scikit-learn classes. Each keeps a `Model` as `model_`, and reads its fitted attributes from that."""

from . import pipelines as pipelines  # It teaches `model_of` to take a Pipeline.
