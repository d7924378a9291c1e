"""Bytes to tables: one module for each file format."""
