"""Printed training logs: lines to named values, and those to evaluations."""
