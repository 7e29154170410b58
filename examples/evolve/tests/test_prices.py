import pytest
from shop.prices import discounted, shipping, subtotal, total


def test_one_line():
    assert subtotal([(250, 4)]) == 1000


def test_several_lines():
    assert subtotal([(250, 4), (99, 2), (1000, 1)]) == 2198


@pytest.mark.parametrize(("cents", "charge"), [(1200, 499), (4999, 499), (5000, 0), (8000, 0)])
def test_shipping(cents, charge):
    assert shipping(cents) == charge


def test_discount():
    assert discounted(2000, 15) == 1700


def test_total():
    assert total([(1000, 2), (500, 1)], percent=10) == 2749
    assert total([(2500, 1), (1250, 2)]) == 5000
