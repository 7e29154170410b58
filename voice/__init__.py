"""Climb how a note sounds. The words stay fixed, and the artifact is a small file of delivery settings."""
