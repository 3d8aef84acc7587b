"""The default method: GSMX with fitted constants, a price on size, and distillation."""
