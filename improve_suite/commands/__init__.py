"""The commands of improve-suite."""
