"""The rules that need no fitting."""
