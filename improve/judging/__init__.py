"""Rubrics, goals, ballots, decoys and the verdict."""
