"""The manual in a browser. The `page` fixture fails on any request to another server."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("browser")


def test_help_opens_at_the_pages_section_and_fits_a_phone(page):
    page.goto("/queue")
    page.get_by_role("link", name="Help").click()
    expect(page.get_by_role("heading", name="Workers")).to_be_in_viewport()
    page.get_by_label("Search the manual").fill("force-safe")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Tasks and measures").click()
    expect(page.get_by_role("cell", name="force-safe", exact=True)).to_be_in_viewport()

    page.set_viewport_size({"width": 390, "height": 800})
    for address in ("/help/settings", "/help"):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    widths = page.locator("article img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert widths
    assert all(widths)
