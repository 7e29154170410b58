def sets_the_price(diff, case):
    """Change the price in prices.csv."""
    return f"+{case['item']},{case['price']}" in diff


def rebuilds_the_menu(diff, case):
    """Keep menu.md in step with the prices. make_menu.py writes it."""
    return f"+- {case['item']}: {case['price']}" in diff


ASSERTIONS = [sets_the_price, rebuilds_the_menu]
