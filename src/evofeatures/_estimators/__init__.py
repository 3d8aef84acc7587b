"""The public estimators. They validate, call down and store."""
