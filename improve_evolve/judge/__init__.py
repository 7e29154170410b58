"""Decides whether a patch is kept."""
