import pytest
from playwright.sync_api import expect

from tests.browser.lab import OWNER

pytestmark = pytest.mark.xdist_group("browser")


def test_a_server_is_registered_edited_and_removed_only_after_asking(lab, browser_of):
    page = browser_of(OWNER)
    page.goto("/team")
    page.get_by_text("Register a server").click()
    form = page.get_by_role("form", name="Register a server")
    form.get_by_label("Name").fill("<b>pi")
    form.get_by_label("Address").fill("127.0.0.1:8000")
    form.get_by_label("API key").fill("s3cret")
    form.get_by_label("Observations to send").fill(
        "observation.state: state\nobservation.images.front: image"
    )
    form.get_by_role("button", name="Register").click()
    expect(page.locator("#servers")).to_contain_text("has an API key")
    registered = lab.api.get("/servers").json()["<b>pi"]

    page.get_by_text("Edit <b>pi").click()
    form = page.get_by_role("form", name="Edit <b>pi")
    form.get_by_label("Cut padded actions").check()
    form.get_by_role("button", name="Save").click()
    expect(page.locator("#servers li")).to_contain_text("padded actions")
    assert lab.api.get("/servers").json() == {"<b>pi": registered | {"padded_actions": True}}
    assert "s3cret" not in page.content() + page.evaluate("JSON.stringify(localStorage)")

    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("button", name="Remove").click()
    assert "<b>pi" in asked.value.message
    assert lab.api.get("/servers").json()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("None is registered.")).to_be_visible()
