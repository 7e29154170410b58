def right_queue(output, case):
    """Print the queue that the ticket belongs in."""
    return output == case["category"]


ASSERTIONS = [right_queue]
