"""Recording trials on a phone, and curating a dataset."""

from playwright.sync_api import expect

from tests.browser.lab import OWNER
from tests.lerobot_files import zipped
from tests.running import run_queued
from tests.service.store_lab import StoreLab
from tests.teleoperated import episodes, written

PHONE = {"width": 390, "height": 844}


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_trial_is_timed_survives_a_reload_and_is_recorded_once_if_its_answer_is_lost(lab, browser_of):
    experiment = lab.api.post("/experiments", json={"task": "contour", "methods": ["act"]}).json()["id"]
    StoreLab(lab.api, lab.database).work()
    page = browser_of(OWNER)
    page.set_viewport_size(PHONE)
    page.goto("/trials")
    page.get_by_role("link", name="act, seed 22").click()
    page.get_by_role("button", name="Start timing").click()
    page.get_by_label("Notes").fill("<b>rim</b>")
    page.reload()
    expect(page.locator("#stopwatch")).to_contain_text("Stop at")
    page.get_by_label("Success with help").check()
    expect(page.locator("#stopwatch")).to_have_text("Start timing")
    assert float(page.get_by_label("Duration").input_value()) > 0
    log = {"name": "log.csv", "mimeType": "text/csv", "buffer": b"t,fx,fy,fz\n0,0,0,0\n0.1,3,4,0\n"}

    def lose_answer(route):
        route.fetch()
        route.fulfill(status=422, json={"detail": "The answer was lost."})

    page.route("**/api/v1/jobs/*/trials", lose_answer, times=1)
    page.get_by_role("button", name="Save trial").click()
    expect(page.get_by_role("alert")).to_have_text("The answer was lost.")
    page.get_by_role("button", name="Save trial").click()
    expect(page.locator(".trials .notes")).to_have_text(["<b>rim</b>"])
    expect(page.get_by_label("Notes")).to_have_value("")

    page.get_by_label("Success", exact=True).check()
    page.get_by_label("Force log").set_input_files(log)
    page.get_by_role("button", name="Save trial").click()
    expect(page.locator(".rates dd")).to_contain_text(["50% 1 of 2", "100% 2 of 2"])
    expect(page.locator(".trials li").first).to_contain_text("peak 5.0 N")
    assert fits(page)
    assert lab.api.get(f"/experiments/{experiment}/summary").json()["real"][0]["trials"] == 2


def test_flagged_episodes_are_ticked_and_left_out(lab, browser_of, tmp_path):
    recorded = episodes(12)
    recorded[4]["action"] *= -1
    written(tmp_path, recorded)
    dataset = lab.api.post("/imports", params={"name": "demos"}, content=zipped(tmp_path)).json()["id"]
    run_queued(lab.database)
    page = browser_of(OWNER)
    page.set_viewport_size(PHONE)
    page.goto(f"/datasets/{dataset}")
    page.get_by_role("link", name="Episode 4").click()
    expect(page.get_by_label("Episode", exact=True)).to_have_value("4")
    page.get_by_label("Episodes to leave out").fill("9 - 11")
    page.get_by_label("Leave out episode 4").check()
    expect(page.get_by_label("Episodes to leave out")).to_have_value("4, 9, 10, 11")
    assert fits(page)
    page.get_by_role("button", name="Make dataset").click()
    expect(page.get_by_role("heading", name="demos, curated")).to_be_visible()
    run_queued(lab.database)
    made = lab.api.get(f"/datasets/{lab.api.get('/imports').json()[0]['id']}").json()
    assert made["lengths"] == [len(recorded[index]["action"]) for index in (0, 1, 2, 3, 5, 6, 7, 8)]
