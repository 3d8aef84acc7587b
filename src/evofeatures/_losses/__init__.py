"""The loss functions. Each is one small class, and the searches use only their common interface."""
