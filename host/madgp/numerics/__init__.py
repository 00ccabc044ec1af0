"""Compiled code's plumbing, portable functions, random numbers and linear algebra."""
