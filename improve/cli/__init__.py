"""The commands, their flags and the review."""
