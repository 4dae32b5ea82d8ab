"""Nothing that a user wrote is lost or shown to another, and one gesture does one thing.

These tests end sign-ins and need experiments that stay queued, so they have an app of their own, without a worker.
"""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.lab import MEMBER, OWNER, sign_in_as_member
from tests.browser.texts import NAME
from tests.finishing import finish_queued

pytestmark = pytest.mark.xdist_group("browser")


def test_a_draft_outlasts_another_comment_and_the_sign_in_and_never_reaches_the_next_user(lab, browser_of):
    page, address = browser_of(MEMBER), lab.queued_experiment()
    new, edited = page.get_by_label("New comment"), page.get_by_label("Edit the comment").first
    page.goto(f"{address}?step=3&comment=99#replay")
    expect(page.locator("#toasts")).to_have_text("That comment has been deleted.")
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
    other_tab = page.context.new_page()
    other_tab.goto(address)
    other_tab.get_by_label("New comment").press("!")
    other_tab.goto(lab.link(OWNER))
    other_tab.go_back()
    expect(other_tab.locator(".me")).to_have_text("owner")
    expect(other_tab.get_by_label("New comment")).to_have_value("")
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


def test_saving_tags_keeps_those_that_another_added_meanwhile(lab, browser_of):
    page, address = browser_of(MEMBER), lab.queued_experiment()
    page.goto(address)
    lab.api.patch(address, json={"tags": "before, old"})
    page.get_by_role("button", name="Edit tags").click()
    expect(page.get_by_label("Tags, with")).to_have_value("before, old")
    lab.api.patch(f"{address}/tags", json={"add": "during"})
    page.get_by_label("Tags, with").fill("before, Mine")
    page.reload()
    page.get_by_role("button", name="Edit tags").click()
    page.get_by_role("button", name="Save tags").click()
    expect(page.locator(".review .tag")).to_have_text(["before", "during", "mine"])


def test_an_exports_renames_are_kept_and_go_into_a_report_where_they_can_be_changed(lab, browser_of):
    page = browser_of(MEMBER)
    evaluation = {
        "episodes": 10,
        "conditions": [{"name": "nominal"}, {"name": "late", "action_delay_steps": 2}],
    }
    spec = {"task": "cross", "methods": ["act"], "evaluation": evaluation}
    number = lab.api.post("/experiments", json=spec).json()["id"]
    finish_queued(lab.database)
    page.goto(f"/compare?experiments={number}")
    page.get_by_role("button", name="Export Success by").click()
    page.get_by_label("Rename act", exact=True).fill("Imitation")
    page.get_by_role("checkbox", name="Force-safe success").uncheck()
    expect(page.get_by_role("checkbox", name="Success", exact=True)).to_be_disabled()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Export Success by").click()
    expect(page.get_by_label("Rename act", exact=True)).to_have_value("Imitation")
    page.get_by_label("Report", exact=True).select_option("")
    before = len(lab.api.get("/reports").json())
    page.get_by_role("button", name="Add to report").dblclick()
    page.locator("#toasts").get_by_role("link", name="Added to").click()
    page.get_by_role("link", name="Edit").click()

    page.get_by_label("Condition").select_option("late")
    page.get_by_text("Panels, labels and preview").click()
    expect(page.get_by_label("Rename act", exact=True)).to_have_value("Imitation")
    page.get_by_label("Rename Task").fill("Part")
    page.get_by_role("button", name="Add table").click()
    page.get_by_label("Table").select_option("paired")
    expect(page.locator(".block .notice").last).to_contain_text("It needs two or more tested variants")
    page.get_by_label("Caption").last.fill("a\x01")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".problem")).to_have_text("Block 2: caption must not hold control characters.")
    page.get_by_role("button", name="Remove").last.click()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".report img")).not_to_have_js_property("naturalWidth", 0)
    reports = lab.api.get("/reports").json()
    (block,) = lab.api.get(f"/reports/{reports[0]['id']}").json()["blocks"]
    assert len(reports) == before + 1
    assert (block["condition"], block["panels"]) == ("late", [0])
    assert block["labels"] == {"act": "Imitation", "Task": "Part"}


def test_a_reports_draft_returns_its_conflict_is_settled_and_a_version_is_restored(lab, browser_of):
    def blocks(*words):
        return [{"kind": "text", "text": word} for word in words]

    def owner_saves(version, *words):
        lab.api.put(address, json={"title": "Notes", "version": version, "blocks": blocks(*words)})

    page = browser_of(MEMBER)
    report = lab.api.post("/reports", json={"title": "Notes", "blocks": blocks("one", "two")}).json()
    address = f"/reports/{report['id']}"
    page.goto(f"{address}/edit")
    page.get_by_label("Text, in Markdown").first.fill(NAME)
    owner_saves(1, "theirs", "two, improved")
    page.reload()
    expect(page.get_by_label("Text, in Markdown").first).to_have_value(NAME)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("You both changed block 1.")

    owner_saves(2, "after the warning", "two, improved")
    page.get_by_role("button", name="Replace theirs with mine").click()
    expect(page.get_by_role("link", name="See their version")).to_have_attribute(
        "href", f"{address}?version=3"
    )
    page.get_by_role("button", name="Replace theirs with mine").click()
    expect(page.locator(".report .markdown")).to_have_text([NAME, "two, improved"])
    expect(page.locator(".byline")).to_contain_text("owner, with edits by member")

    page.get_by_role("link", name="History").click()
    page.get_by_role("link", name="Version 3").click()
    page.get_by_role("button", name="Restore this version").click()
    expect(page.get_by_text("Version 5, saved by member")).to_be_visible()

    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_label("Text, in Markdown").first).to_have_value("after the warning")
    page.get_by_label("Title").fill("Rescued")
    owner_saves(5, "one")
    page.get_by_label("Text, in Markdown").last.fill("kept in a copy")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("button", name="Save mine as a copy").dblclick()
    expect(page.locator(".report .markdown")).to_have_text(["after the warning", "kept in a copy"])
    assert [row["title"] for row in lab.api.get("/reports").json()].count("Rescued") == 1
