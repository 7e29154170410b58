import pytest
from shop.catalogue import average_rating, page, position

CODES = [3, 8, 15, 21, 34, 55, 89]


def test_pages():
    assert page(CODES, 1, 3) == [3, 8, 15]
    assert page(CODES, 2, 3) == [21, 34, 55]
    assert page(CODES, 3, 3) == [89]
    assert page(CODES, 2, 5) == [55, 89]


def test_page_past_the_end():
    assert page(CODES, 9, 3) == []


def test_every_code_is_found():
    for codes in (CODES, CODES[:4], CODES[:3]):
        assert [position(codes, code) for code in codes] == list(range(len(codes)))


@pytest.mark.parametrize("code", [1, 20, 100])
def test_missing_code(code):
    assert position(CODES, code) is None


def test_average_rating():
    assert average_rating([4, 5, 3]) == 4


def test_no_ratings():
    assert average_rating([]) is None
