"""Makes patches to the search's own generator."""
