"""Honest scores: assessment, the benchmark runner and its statistics."""
