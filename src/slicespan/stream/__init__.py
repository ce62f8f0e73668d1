"""Streams: blocks, regimes, the published averages, and what has been taken in."""
