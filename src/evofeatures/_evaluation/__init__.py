"""Measures models on held-out rows: `assess`, `score`, and the benchmark with its statistics."""
