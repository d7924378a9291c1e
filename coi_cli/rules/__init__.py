"""Stopping rules: each is a causal statistic and a threshold, written once."""
