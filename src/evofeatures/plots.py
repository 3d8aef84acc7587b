"""Matplotlib plots. Each takes an optional `ax` and returns the axes that it drew on."""

from evofeatures._report.bench_plots import curves, significance, trade_off

__all__ = ["curves", "significance", "trade_off"]
