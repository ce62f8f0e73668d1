"""Sources of chunks, and the passes over them: arrays, frames, files, cubes and Dask."""
