"""Forms, the expressions that the search works on: their algebra, fit, length and printing."""
