"""A finished model: how it is written, how it predicts, and how it is kept."""
