def dedupe(items):
    """Return the items without repeats, in the order of their first appearance."""
    result = []
    for item in items:
        if item not in result:
            result.append(item)
    return result
