"""Marker panels: columns chosen jointly and stably, their evidence, and their locked model."""
