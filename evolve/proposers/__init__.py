"""Makes patches to a user's project."""
