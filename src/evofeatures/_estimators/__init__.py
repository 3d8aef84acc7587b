"""The public estimators. They validate their input, call the lower layers and keep the result."""
