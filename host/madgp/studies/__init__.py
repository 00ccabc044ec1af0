"""Benchmarks, reproductions and comparisons. No fit depends on them."""
