"""The new-experiment form in Chromium: its rows, its refusals, the settings that it shows, and its drafts."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.lab import MEMBER, OWNER, sign_in_as_member

pytestmark = pytest.mark.xdist_group("browser")


def variant(page, number):
    return page.get_by_role("group", name=f"Variant {number}", exact=True)


def start(page, lab):
    """Starts the experiment, and returns it as the API shows it."""
    page.get_by_role("button", name="Start experiment").click()
    page.wait_for_url(re.compile(r"/experiments/\d+$"))
    return lab.api.get(page.url.removeprefix(lab.url)).json()


def test_an_error_shows_beside_its_field_with_the_input_kept(browser_of):
    page = browser_of(OWNER)
    page.goto("/experiments/new")
    page.get_by_label("Seeds").fill("22, 32")
    page.get_by_text("Post-training", exact=True).click()
    expect(page.locator("[name='posttrain.environments']")).to_have_attribute("placeholder", "64")
    page.get_by_label("Smoke").check()
    expect(page.locator("[name='posttrain.environments']")).to_have_attribute("placeholder", "4")
    page.get_by_label("Executed chunk c").fill("17")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("Nothing was queued.")
    field = page.get_by_label("Executed chunk c")
    expect(field).to_have_accessible_description(re.compile(r"above act.chunk_size \(K = 16\)"))
    expect(field).to_be_focused()
    expect(field).to_have_value("17")
    expect(page.get_by_label("Seeds")).to_have_value("22, 32")
    expect(page.get_by_label("Smoke")).to_be_checked()


def test_the_boxes_and_the_rows_of_a_template_decide_what_runs(lab, browser_of):
    page = browser_of(OWNER)
    page.goto("/experiments/new?template=sparse-reward")
    post_trained = page.get_by_role("checkbox", name=re.compile("^PAC-ACT Post"))
    post_trained.uncheck()
    expect(page.locator("#variants .variant")).to_have_count(1)
    post_trained.check()
    page.get_by_role("checkbox", name=re.compile("^Diffusion Policy")).check()
    variant(page, 2).get_by_role("button", name="Remove this variant").click()
    variant(page, 2).get_by_role("button", name="Override a setting").click()
    variant(page, 2).get_by_label("Setting to override").last.select_option("posttrain.beta2")
    value = variant(page, 2).get_by_label("Value in this variant").last
    value.fill("-1")
    expect(value).to_have_accessible_description("Must be at least 0")
    value.fill("2")
    expect(value).to_have_accessible_description("")
    sparse = {"reward": {"sparse": True}}
    assert start(page, lab)["spec"]["methods"] == [
        "act",
        {"method": "pac-act", "label": "sparse", "overrides": sparse | {"posttrain": {"beta2": 2}}},
        {
            "method": "pac-act",
            "label": "sparse without beta1",
            "overrides": sparse | {"posttrain": {"beta1": 0}},
        },
        "diffusion",
    ]


def test_only_settings_that_are_read_are_listed_but_one_with_a_value_stays_and_is_refused(browser_of):
    page = browser_of(OWNER)
    page.goto("/experiments/new?template=data-scaling")
    group = page.locator(".group", has=page.get_by_text("Post-training", exact=True))
    beta1, beta2 = page.get_by_label("beta1", exact=True), page.get_by_label("beta2", exact=True)
    expect(group).to_be_hidden()
    page.get_by_label("Search the settings").fill("beta1")
    expect(beta1).to_be_disabled()
    expect(beta1).to_have_accessible_description(re.compile("This has no effect on act."))
    expect(beta2).to_be_hidden()

    post_trained = page.get_by_role("checkbox", name=re.compile("^PAC-ACT Post"))
    post_trained.check()
    beta1.fill("2")
    page.get_by_label("Search the settings").fill("nothing like this")
    expect(beta1).to_be_visible()
    page.get_by_label("Search the settings").clear()
    expect(beta2).to_be_visible()
    post_trained.uncheck()
    expect(beta1).to_have_accessible_description(re.compile("Has no effect on act; leave it out"))
    expect(group.locator(".setting:visible")).to_have_count(1)

    beta1.clear()
    page.get_by_text("More", exact=True).click()
    page.get_by_label("More of the spec").fill("task: diamond\npretrain: {updates: 77}")
    expect(page.get_by_label("More of the spec")).to_have_accessible_description(
        re.compile("task: is set both")
    )
    page.get_by_role("button", name="Move into the fields").click()
    expect(page.get_by_role("radio", name="Diamond")).to_be_checked()
    expect(page.locator("[name='pretrain.updates']")).to_have_value("77")
    expect(page.locator("#preview")).to_contain_text("on two cores")


def test_a_clone_that_moves_to_another_task_takes_that_tasks_name_and_baseline(lab, browser_of):
    source = lab.api.post(
        "/experiments", json={"task": "contour", "name": "contour-smoke", "preset": "smoke"}
    )
    page = browser_of(OWNER)
    page.goto(f"/experiments/new?clone={source.json()['id']}")
    page.get_by_role("radio", name="Cross").check()
    expect(variant(page, 4).get_by_label("Label")).to_have_value("act, no history")
    assert start(page, lab)["name"] == "cross-smoke"


def test_the_draft_outlasts_a_template_and_an_expired_sign_in_until_it_is_started(lab, browser_of):
    page = browser_of(MEMBER)
    page.goto("/experiments/new")
    page.get_by_label("Name", exact=True).fill("my draft")
    variant(page, 3).get_by_role("button", name="Remove this variant").click()
    variant(page, 2).get_by_role("button", name="Override a setting").click()
    page.get_by_label("Setting to override").select_option("posttrain.beta1")
    page.get_by_label("Value in this variant").fill("3")
    page.get_by_label("Setting to sweep").select_option("demos.episodes")
    page.get_by_label("Values to sweep").fill("10, 20")

    page.get_by_role("link", name="Chunk length").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("chunk-length")
    page.get_by_role("link", name="Go back to it").click()
    expect(page.get_by_text("This is your unsent draft.")).to_be_visible()
    expect(page.locator("#preview")).to_contain_text("for 4 runs")
    page.get_by_label("Seeds").fill("7")
    lab.expire(MEMBER)
    page.get_by_role("button", name="Start experiment").click()
    page.wait_for_url(re.compile("/sign-in"))
    sign_in_as_member(page)
    expect(page.get_by_label("Seeds")).to_have_value("7")

    spec = start(page, lab)["spec"]
    assert (spec["name"], spec["seeds"], spec["sweep"]) == ("my draft", [7], {"demos.episodes": [10, 20]})
    assert spec["methods"] == ["act", {"method": "pac-act", "overrides": {"posttrain": {"beta1": 3}}}]
    page.goto("/experiments/new")
    expect(page.locator("#preview")).to_contain_text("for 3 runs")
    expect(page.get_by_label("Name", exact=True)).to_have_value("")
