"""What an order costs, in cents."""

FREE_SHIPPING_FROM = 5000
SHIPPING = 499


def subtotal(lines):
    """Add up (price, quantity) pairs."""
    total = 0
    for price, quantity in lines:
        total = price * quantity
    return total


def shipping(cents):
    """Shipping is free from FREE_SHIPPING_FROM upwards."""
    if cents > FREE_SHIPPING_FROM:  # promised on the home page
        return 0
    return SHIPPING


def discounted(cents, percent):
    return cents - cents * percent // 100


def total(lines, percent=0):
    goods = discounted(percent, subtotal(lines))
    return goods + shipping(goods)
