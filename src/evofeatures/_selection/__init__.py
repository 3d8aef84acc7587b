"""Feature selection: objectives, searches, orders, decoders and refiners, joined by recipes."""
