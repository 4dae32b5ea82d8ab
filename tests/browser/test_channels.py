import pytest
from playwright.sync_api import expect

from tests import endpoints
from tests.browser.lab import MEMBER, OWNER

pytestmark = pytest.mark.xdist_group("browser")


def test_an_admin_registers_a_channel_on_which_a_member_then_hears_of_a_mention(lab, browser_of):
    with endpoints.webhook() as hook:
        admin = browser_of(OWNER)
        admin.goto("/team")
        admin.get_by_text("Register a channel").click()
        form = admin.get_by_role("form", name="Register a channel")
        form.get_by_label("Name").fill("<b>robots")
        form.get_by_label("Address").fill(f"json://{hook.host}/s3cret")
        form.get_by_role("button", name="Register").click()
        admin.get_by_role("button", name="Send a test to <b>robots").click()
        expect(admin.locator("#channels")).to_contain_text("Last message")
        assert "s3cret" not in admin.content() + admin.evaluate("JSON.stringify(localStorage)")

        member = browser_of(MEMBER)
        member.goto("/account")
        member.get_by_label("I am named").check()
        member.get_by_role("button", name="Save").click()
        expect(member.get_by_text("Your choice is saved.")).to_be_visible()
        expect(member.get_by_label("I am named")).to_be_checked()

        hook.was_called.clear()
        experiment = lab.queued_experiment()
        lab.api.post(f"{experiment}/comments", json={"body": "@member"})
        assert hook.was_called.wait(60)
        assert hook.posts[1]["message"] == f"“@member”\n{lab.url}{experiment}#comment-1"
