"""Running cases on a version, and keeping and summing up their results."""
