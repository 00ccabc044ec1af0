"""Fits inside a form that the user knows: a template, groups of rows, or the units."""
