"""Plumbing that every layer shares: kernels, seeds, threads, settings and files."""
