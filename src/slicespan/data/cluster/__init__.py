"""Sources on Dask: workers read their own partitions, and only the merged results travel."""
