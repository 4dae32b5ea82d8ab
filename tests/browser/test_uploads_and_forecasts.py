import pytest
from playwright.sync_api import expect

from tests import lerobot_files as files
from tests.browser.conftest import RUN_MS
from tests.samples import DATA, tiny

pytestmark = pytest.mark.xdist_group("browser")


def upload(page, name, content):
    page.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "application/zip", "buffer": content}
    )


def test_a_zip_is_imported_and_its_episodes_are_shown(page, experiment):
    page.goto("/imports")
    upload(page, "notes.zip", b"not a zip")
    expect(page.get_by_role("alert")).to_contain_text("cannot be unpacked")
    upload(page, "<b>mine.zip", files.zipped(DATA / "dataset_v3", "wrapped/"))
    page.get_by_role("link", name="<b>mine").click(timeout=RUN_MS)
    expect(page.get_by_text("It fits no task, so it gets offline validation only.")).to_be_visible()
    page.get_by_label("Episode", exact=True).select_option("2")
    expect(page.locator(".panel", has_text="observation.state").locator(".js-line")).to_have_count(6)
    expect(page.locator("video[src$='/2/video.mp4']")).to_have_js_property("duration", 3, timeout=RUN_MS)
    page.get_by_role("link", name="Pretrain on it").click()
    expect(page.get_by_role("radio", name="No task")).to_be_checked()
    expect(page.locator("#preview")).to_contain_text("Pretrain act")


def test_a_datasets_keys_are_renamed_on_the_page(page, experiment, tmp_path):
    content = files.zipped(files.small_dataset(tmp_path, files.DEPTHS, keys=("joints", "command", "far")))
    page.goto("/imports")
    upload(page, "arm.zip", content)
    expect(page.locator("#upload").get_by_role("alert")).to_contain_text("Its signals are: joints, command")
    page.get_by_text("Rename its keys").click()
    page.get_by_label("One on each line").fill("command=action\n\njoints = observation.state")
    upload(page, "arm.zip", content)
    card = page.locator(".import", has_text="command → action")
    expect(card).to_contain_text("observation.state (2), far (32 × 32, depth)", timeout=RUN_MS)
    card.get_by_role("button", name="Rename keys").click()
    keys = page.get_by_label("Its keys, each as old=new")
    keys.fill(keys.input_value().replace("=far", "=near"))
    page.get_by_role("button", name="Import with these keys").click()
    expect(page.locator(".import", has_text="arm, renamed")).to_contain_text("far → near", timeout=RUN_MS)
    page.get_by_label("Hugging Face id").fill("not an id")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#hub")).to_contain_text("as OWNER/NAME")


def test_the_replay_of_fact_shows_its_predicted_progress_and_frame(page, signed_in, experiment):
    server = signed_in[1]
    number = server.submit(tiny(methods=["fact"], failures={"episodes": 0}, evaluation={"episodes": 1}))
    assert server.ended(number)["state"] == "succeeded"
    page.goto(f"/experiments/{number}?step=20")
    forecast = server.api.get(f"/experiments/{number}/replay").json()["tracks"][0]["forecasts"][2]
    expect(page.locator(".forecast meter").first).to_have_js_property(
        "value", min(max(forecast["progress"], 0), 1)
    )
    expect(page.locator(".forecast img").first).to_have_attribute(
        "src", f"data:image/jpeg;base64,{forecast['frames']}"
    )
    expect(page.locator(".forecast img").first).to_have_js_property("naturalWidth", 96)
    page.locator(".stage", has_text="Pretrain fact").locator("summary").click()
    page.get_by_role("link", name="Export for ONNX").click()
    expect(page.locator("#toasts")).to_contain_text("does not export to ONNX")
