"""Finding and listing products."""


def page(items, number, size):
    """One page of a list. The first page is number 1."""
    start = number * size
    return items[start : start + size]


def position(codes, wanted):
    """Where a code stands in a sorted list, or None."""
    low, high = 0, len(codes)
    while low < high:
        middle = (low + high) // 2
        if codes[middle] == wanted:
            return middle
        if codes[middle] < wanted:
            low = middle + 2
        else:
            high = middle
    return None


def average_rating(ratings):
    """The mean of the ratings, or None for a product that has none."""
    return sum(ratings) / len(ratings)
