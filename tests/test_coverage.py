import pytest

from tools.make_coverage import DEVICE, NUMPY, PAGE, sections, updated


def test_the_page_is_current():
    page = PAGE.read_text(encoding="utf-8")
    if NUMPY not in page:
        pytest.skip("the page lists another version of NumPy")
    assert page == updated(page), "run python -m tools.make_coverage"


def test_two_hundred_functions_run_on_the_device():
    assert list(sections()["Overridable functions of `numpy`"].values()).count(DEVICE) >= 200
