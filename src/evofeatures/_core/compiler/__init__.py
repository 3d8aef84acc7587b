"""Numba's compiler, arranged for a short first run. Only this package uses Numba's internals."""
