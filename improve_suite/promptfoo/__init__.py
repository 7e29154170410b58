"""Climbing a promptfoo project. promptfoo reads the config, and runs and grades the tests."""
