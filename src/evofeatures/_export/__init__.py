"""A fitted formula as SymPy, LaTeX, Python or SQL."""
