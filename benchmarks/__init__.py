"""Measurements behind the manual's figures. Run them with `python -m benchmarks`."""
