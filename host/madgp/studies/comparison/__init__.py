"""Compares back ends bit for bit, and primitive sets with the exact functions."""
