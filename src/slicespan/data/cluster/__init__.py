"""Sources on Dask: workers read their own partitions, and only the merged results travel."""

from ..formats.table import require

dask = require("dask", "dask")
