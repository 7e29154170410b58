"""Vocabulary, errors, settings, threads and child processes."""
