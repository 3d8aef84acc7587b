"""From drafts to the rounded, guarded formulas of the front."""
