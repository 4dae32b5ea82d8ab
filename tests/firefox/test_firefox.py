"""The main flows in Firefox, against a real server and worker. `make test-firefox` runs them."""

import re
from unittest.mock import ANY

import pytest
from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests import lerobot_files
from tests.samples import DATA
from tests.servers import program, serving

pytestmark = pytest.mark.slow

WAIT_S = 300
NO_BACKGROUND_CONNECTIONS = {
    # The server is named by its address, so this keeps Firefox from reaching any other.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}
PLAY = """
const [video, done] = arguments;
video.addEventListener("error", () => done(video.error.message));
if (video.error) done(video.error.message);
video.addEventListener("timeupdate", () => video.currentTime > 0.5 && done([video.videoWidth, video.duration]));
video.play().catch((error) => done(error.message));
"""


class Browser:
    """Firefox, with calls that wait as a user would."""

    def __init__(self, driver, server, downloads):
        self.driver = driver
        self.server = server
        self.downloads = downloads

    def until(self, condition):
        retried = StaleElementReferenceException, ElementClickInterceptedException
        return WebDriverWait(self.driver, WAIT_S, 0.3, retried).until(lambda _: condition())

    def open(self, path):
        self.driver.get(self.server.url + path)

    def all(self, selector, text=""):
        elements = self.driver.find_elements(By.CSS_SELECTOR, selector)
        return [element for element in elements if element.is_displayed() and text in element.text]

    def find(self, selector, text=""):
        return self.until(lambda: self.all(selector, text))[0]

    def click(self, selector, text=""):
        def clicked():
            element = self.find(selector, text)
            self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
            element.click()
            return True

        self.until(clicked)

    def download(self, selector, extension):
        earlier = set(self.downloads.iterdir())
        self.click(selector)

        def finished():
            new = set(self.downloads.iterdir()) - earlier
            return (
                {path.suffix for path in new} == {extension}
                and all(path.stat().st_size for path in new)
                and new
            )

        (path,) = self.until(finished)
        return path

    def play(self, video):
        """Return the video's width and duration once half a second has played, or else why it does not play."""
        return self.driver.execute_async_script(PLAY, video)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox", "firefox-esr")
    options.enable_bidi = True
    options.add_argument("--headless")
    saving = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "pdfjs.disabled": True,
    }
    for name, value in (NO_BACKGROUND_CONNECTIONS | saving).items():
        options.set_preference(name, value)
    # With the driver's path given, Selenium does not start its manager, which downloads and reports usage.
    service = webdriver.FirefoxService(program("geckodriver"))
    with (
        serving(tmp_path_factory.mktemp("firefox") / "home") as server,
        webdriver.Firefox(options, service) as driver,
    ):
        errors = []
        driver.script.add_javascript_error_handler(errors.append)
        driver.set_window_size(1280, 1400)
        driver.get(server.link)
        yield Browser(driver, server, downloads), errors


@pytest.fixture
def browser(session, tmp_path):
    """A script's error fails the test. Its last view is kept in the test's folder."""
    browser, errors = session
    yield browser
    browser.driver.save_screenshot(str(tmp_path / "last.png"))
    raised = list(errors)
    errors.clear()
    assert raised == []


@pytest.fixture(scope="module")
def experiment(session):
    """Submits the form, and watches the run to its end without reloading."""
    browser, _ = session
    browser.open("/experiments/new")
    browser.click("[data-place=preset] label", "Smoke")
    browser.find("input[name=name]").send_keys("in Firefox")
    browser.click("button", "Start experiment")
    browser.find("h1", "in Firefox")
    browser.find("#learning-curve .js-plotly-plot")
    browser.until(lambda: browser.server.show(1)["state"] == "succeeded")
    browser.find("#before-after tbody tr", "pac-act")
    return "/experiments/1"


def test_a_submitted_run_is_watched_to_its_results(browser, experiment):
    rows = browser.server.api.get("/experiments/1/summary").json()["results"]
    first = next(row for row in rows if row["protocol"] == "completion")
    assert f"{first['successes']} of {first['episodes']}" in browser.find("#before-after tbody tr").text
    browser.find("#force-histogram .js-plotly-plot")
    assert browser.driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_the_replay_plays_with_its_band_and_images_and_its_video_plays(browser, experiment):
    browser.open(f"{experiment}?step=1#replay")
    browser.click("#cameras")
    browser.find("#band-key", "demonstrations")
    browser.find(".observed h3", "before step 1")
    canvas = browser.find(".scene canvas")
    first_frame = browser.driver.execute_script("return arguments[0].toDataURL()", canvas)
    browser.click("#play")
    browser.until(lambda: int(browser.find("#clock").text.split()[1]) > 60)
    browser.click("#play")
    assert not browser.find(".observed h3").text.endswith("before step 1")
    assert browser.driver.execute_script("return arguments[0].toDataURL()", canvas) != first_frame
    Select(browser.find("#signal")).select_by_visible_text("Reward")
    browser.until(lambda: "signal=reward" in browser.driver.current_url)

    assert browser.download("[data-side=left] .movie", ".mp4").name.startswith("act-seed-")
    replay = browser.server.api.get("/experiments/1/replay").json()
    track = replay["tracks"][0]
    video = browser.driver.execute_script(
        "return document.body.appendChild(Object.assign(document.createElement('video'), arguments[0]))",
        {
            "src": f"/api/v1/jobs/{track['job']}/recordings/{track['recording']}/{replay['episode']}/replay.mp4",
            "muted": True,
        },
    )
    assert browser.play(video) == [960, pytest.approx(len(track["path"]["step"]) / 10, abs=0.3)]


def test_a_figure_is_exported(browser, experiment):
    browser.open(experiment)
    browser.click("#force-histogram .export")
    preview = browser.find("#export .sheet img")
    browser.until(lambda: preview.get_property("naturalWidth"))
    for extension, start in (("pdf", b"%PDF"), ("png", b"\x89PNG"), ("svg", b"<?xml")):
        path = browser.download(f"#export [data-extension={extension}]", f".{extension}")
        assert path.read_bytes().startswith(start)


def test_a_comment_on_a_moment_opens_that_moment(browser, experiment):
    browser.open(f"{experiment}?step=30#replay")
    browser.find("#clock", "step 30 ")
    browser.find("#scrub").send_keys(Keys.ARROW_RIGHT)
    browser.click("#moment")
    browser.driver.switch_to.active_element.send_keys("**Look** here")
    browser.click("#new-comment button", "Add comment")
    browser.find(".comment strong", "Look")
    link = browser.find(".comment .tag").get_attribute("href")
    assert re.search("step=31.*#replay", link)
    browser.open("/experiments")
    browser.driver.get(link)
    browser.find("#clock", "step 31 ")


def test_an_uploaded_datasets_video_plays(browser, tmp_path):
    (tmp_path / "mine.zip").write_bytes(lerobot_files.zipped(DATA / "dataset_v3"))
    browser.open("/imports")
    browser.driver.find_element(By.CSS_SELECTOR, "input[type=file]").send_keys(str(tmp_path / "mine.zip"))
    browser.click(".import a", "mine")
    Select(browser.find("#episode-view select")).select_by_value("2")
    video = browser.find("video[src$='/2/video.mp4']")
    assert browser.play(video) == [ANY, pytest.approx(3, abs=0.2)]
    browser.find(".panel .js-plotly-plot")
    browser.driver.execute_script("arguments[0].src = '/static/favicon.svg'", video)
    browser.find("#episode-view [role=status]", "could not play the video")
