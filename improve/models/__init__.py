"""One client for each service, and the counting, retrying and journalling of calls."""
