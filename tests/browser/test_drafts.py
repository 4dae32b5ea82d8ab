"""Nothing that a user wrote is lost or shown to another, and one gesture does one thing.

These tests end sign-ins and need experiments that stay queued, so they have an app of their own, without a worker.
"""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.lab import MEMBER, OWNER, sign_in_as_member
from tests.browser.texts import NAME

pytestmark = pytest.mark.xdist_group("browser")


def test_a_draft_outlasts_another_comment_and_the_sign_in_and_never_reaches_the_next_user(lab, browser_of):
    page, address = browser_of(MEMBER), lab.queued_experiment()
    new, edited = page.get_by_label("New comment"), page.get_by_label("Edit the comment").first
    page.goto(address)
    new.fill("first")
    page.get_by_role("button", name="Add comment").dblclick()
    page.locator(".comment summary").click()
    edited.fill("first, improved")
    new.fill("second")
    page.get_by_role("button", name="Add comment").click()
    expect(page.locator(".comment .markdown")).to_have_text(["first", "second"])
    expect(edited).to_have_value("first, improved")

    new.fill(NAME)
    lab.expire(MEMBER)
    page.get_by_role("button", name="Add comment").click()
    expect(page.locator("#new-comment .problem")).to_contain_text("Your sign-in has ended")
    page.get_by_role("link", name="Sign in again").click()
    sign_in_as_member(page)
    expect(new).to_have_value(NAME)
    expect(edited).to_have_value("first, improved")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".comment .markdown")).to_have_text(["first, improved", "second"])

    # Another user signs in, in a second tab, while the first still shows the draft.
    page.context.new_page().goto(lab.link(OWNER))
    expect(page.locator(".me")).to_have_text("owner")
    expect(new).to_have_value("")
    assert "a_b" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_signing_out_leaves_no_draft_and_nothing_to_go_back_to(lab, browser_of):
    page = browser_of(OWNER)
    page.goto("/team")
    page.get_by_label("Role of member").press("ArrowDown")
    page.get_by_role("button", name="Create invitation").dblclick()
    expect(page.locator("#secrets li")).to_contain_text(["For a new member"])
    assert len(lab.api.get("/invitations").json()) == 1
    assert lab.api.get("/users").json()[0] == {
        "id": MEMBER,
        "name": "member",
        "role": "member",
        "active": True,
    }
    page.goto(lab.queued_experiment())
    page.get_by_label("New comment").fill("private")
    page.get_by_role("link", name="owner").click()
    page.get_by_label("What the token is for").fill("laptop")
    page.get_by_role("button", name="Create token").click()
    expect(page.get_by_role("button", name="Revoke laptop")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert "private" not in page.evaluate("JSON.stringify(localStorage)")
    for wanted in ("experiments", "team"):
        page.go_back()
        expect(page).to_have_url(re.compile(rf"/sign-in\?next=%2F{wanted}"))


def test_a_second_click_does_not_land_on_the_button_that_takes_the_place_of_the_first(lab, browser_of):
    page, address = browser_of(OWNER), lab.queued_experiment()
    page.goto(address)
    asked = []
    page.on("request", lambda request: request.method == "GET" or asked.append(request.url.split("/")[-1]))
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))

    def click_twice(name, newcomer):
        """A double click, during which the page changes and its new button has time to settle."""
        page.get_by_role("button", name=name).click()
        page.get_by_role("button", name=newcomer).click(trial=True)
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)

    click_twice("Cancel", "Resume")
    click_twice("Archive", "Delete")
    assert asked == ["cancel", address.split("/")[-1]]

    # The page changes by itself, just as the user is about to click.
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("button", name="Cancel").click(trial=True)
    lab.api.post(f"{address}/cancel")
    page.evaluate("""async () => {
        const live = document.getElementById("live");
        live.dispatchEvent(new Event("refresh"));
        while (!document.getElementById("resume")) await new Promise(requestAnimationFrame);
        document.querySelector("#resume button").click();
    }""")
    page.get_by_role("button", name="Resume").click(trial=True)
    assert asked[2:] == ["resume"]


def test_a_filter_keeps_the_focus_and_after_back_shows_the_value_in_use(browser_of):
    page = browser_of(MEMBER)
    page.goto("/experiments")
    page.get_by_label("Order").press("ArrowDown")
    expect(page).to_have_url(re.compile("sort=oldest"))
    expect(page.get_by_label("Order")).to_be_focused()
    page.go_back()
    expect(page.get_by_label("Order")).to_have_value("")
