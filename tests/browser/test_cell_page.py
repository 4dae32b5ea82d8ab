"""A cell from its zip to the form of an experiment."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import RUN_MS
from tests.cell_files import EXAMPLE
from tests.lerobot_files import zipped

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.slow]


def test_a_cell_is_uploaded_previewed_edited_and_chosen(page):
    page.goto("/imports")
    file = {"name": "dome.zip", "mimeType": "application/zip", "buffer": zipped(EXAMPLE)}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_alt_text("Front camera")).to_have_js_property("naturalWidth", 48, timeout=RUN_MS)
    expect(page.locator("#demonstration .js-line")).to_have_count(2)

    save = page.get_by_role("button", name="Check and save")
    page.get_by_label("Tip radius").fill("wide")
    save.click()
    expect(page.get_by_role("alert")).to_contain_text("tool.tip_radius_mm: must be a finite number")
    page.get_by_label("Tip radius").fill("2")
    page.get_by_label("Position").fill("0.9, 0, 0")
    save.click()
    expect(page.get_by_role("alert")).to_contain_text(
        "cannot reach the approach to dome.csv, line 2", timeout=RUN_MS
    )
    expect(page.get_by_label("Tip radius")).to_have_value("2")
    page.get_by_label("Position").fill("0.44, 0.05, 0")
    page.get_by_label("Name").fill("dome, moved")
    save.click()

    page.get_by_role("link", name="Train in it").click(timeout=RUN_MS)
    expect(page.locator("#cell option:checked")).to_contain_text("dome, moved")
    expect(page.locator("#preview")).to_contain_text("Collect 200 demonstrations")
    page.locator("#cell").select_option("")
    page.get_by_role("radio", name="Contour").check()
    expect(page.locator("#cell")).to_be_hidden()
