"""One file a method. A file is named for its `--method`, and calls its reducer `METHOD`."""
