"""Figures, drawn with matplotlib: each is one or more panels on a sheet."""
