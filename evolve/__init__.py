"""Improve Python code behind its own tests. Each patch that proves itself is a commit on improve/<tag>."""
