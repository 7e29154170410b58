"""Reading a promptfoo project: its prompt file, its provider, its tests and their assertions."""
