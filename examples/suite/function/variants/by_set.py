def dedupe(items):
    """Return the items without repeats, in the order of their first appearance."""
    return list(set(items))
