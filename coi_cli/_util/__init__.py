"""Plumbing that knows nothing of training curves."""
