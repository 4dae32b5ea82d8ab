"""Notices on Slack, by e-mail and by webhook. Every address here is a server of the test's own, on loopback."""

import io
import logging

import pytest
from apprise.plugins.slack import NotifySlack

from pacact_backend.channels.courier import Courier
from pacact_backend.jobs import lifecycle
from tests import endpoints
from tests.finishing import finish_queued
from tests.people import person
from tests.servers import free_port

API = "/api/v1"
SECRET = "s3cretS3CRET"
MARKUP = "<!channel> <b>&amp; <http://127.0.0.1|힘>"
ALL = {"end": True, "failure": True, "mention": True}
sqlite_only = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


@pytest.fixture
def hook():
    with endpoints.webhook() as server:
        yield server


@pytest.fixture
def server_log(caplog):
    """All that reaches the root logger, as in a server. `caplog` also listens where a server does not."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


def register(client, address, topics=ALL, **more):
    """Registers a channel as the owner, who then chooses these topics on it."""
    answer = client.post(f"{API}/channels", json={"name": "robots", "address": address} | more)
    assert answer.status_code == 201, answer.text
    client.put(f"{API}/me/channels/{answer.json()['id']}", json=topics).raise_for_status()
    return answer.json()["id"]


def submit(client, **more):
    spec = {"task": "contour", "methods": ["act"], "evaluation": {"episodes": 10}, "reuse": False}
    client.post(f"{API}/experiments", json=spec | more).raise_for_status()


def fail_next_job(database, error):
    with database.write() as session:
        job = lifecycle.held(session, lifecycle.claim(session, "worker", ["cpu"], 60))
        lifecycle.finish(session, job, lifecycle.Outcome("failed", error=error))


def send_all(database):
    """Two couriers at once, as with two web processes."""
    for sender in Courier(database).dispatch() + Courier(database).dispatch():
        sender.join()


def test_an_end_is_sent_once_with_its_headline_and_a_link(client, database, hook):
    register(client, f"json://{hook.host}/{SECRET}", dashboard_url="https://lab.test/")
    submit(client, name="first", seeds=[1, 2])
    finish_queued(database, successes=7, steps=20, peak_n=10)
    assert hook.posts == []
    send_all(database)
    send_all(database)
    mean_steps = (sum(range(20, 27)) + 3 * 600) / 10
    assert hook.paths == [f"/{SECRET}"]
    assert hook.posts[0]["title"] == "first (#1, by owner) finished"
    assert hook.posts[0]["message"].splitlines() == [
        f"act: 70% of 2 × 10 episodes, {mean_steps:.0f} steps, 19 N peak",
        "https://lab.test/experiments/1",
    ]


@sqlite_only
def test_each_user_hears_of_what_they_chose_and_a_shared_channel_hears_once(client, database, hook):
    channel = register(client, f"json://{hook.host}", {"failure": True})
    named = {name: person(database, name, "viewer") for name in ("aa", "bb", "deaf", "gone")}
    for name in ("aa", "bb", "gone"):
        client.put(f"{API}/me/channels/{channel}", json=ALL, headers=named[name]).raise_for_status()
    client.patch(f"{API}/users/5", json={"active": False}).raise_for_status()
    submit(client, name="good")
    finish_queued(database)
    submit(client, name="bad")
    fail_next_job(database, "The disk\nis full.")
    client.post(f"{API}/experiments/1/comments", json={"body": "@aa @deaf @gone @bb"})
    client.patch(f"{API}/comments/1", json={"body": "@aa @bb again"})
    client.post(f"{API}/experiments/2/comments", json={"body": "See this"})
    client.patch(f"{API}/comments/2", json={"body": "See this, @bb"})
    send_all(database)
    assert {post["title"]: post["message"].splitlines() for post in hook.posts} == {
        "bad (#2, by owner) failed": ["The disk is full.", "http://localhost/experiments/2"],
        "owner named aa, bb in a comment on good (#1)": [
            "“@aa @deaf @gone @bb”",
            "act: 100% of 10 episodes, 24 steps, 19 N peak",
            "http://localhost/experiments/1#comment-1",
        ],
        "owner named bb in a comment on bad (#2)": [
            "“See this, @bb”",
            "http://localhost/experiments/2#comment-2",
        ],
    }
    assert len(hook.posts) == 3


@sqlite_only
def test_users_text_stays_text_in_slack_in_a_mail_and_in_a_webhook(client, database, hook, monkeypatch):
    with endpoints.webhook() as slack, endpoints.mailbox() as box:
        monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{slack.host}/services")
        register(client, f"slack://T1/B2/{SECRET}", name="slack")
        register(client, f"mailto://127.0.0.1:{box.port}?from=pacact@lab.test&to=team@lab.test", name="mail")
        register(client, f"json://{hook.host}", name="hook")
        submit(client, name=MARKUP)
        fail_next_job(database, f"{MARKUP}\r\nBcc: other@lab.test")
        send_all(database)
    title = f"{MARKUP} (#1, by owner) failed"
    body = [f"{MARKUP} Bcc: other@lab.test", "http://localhost/experiments/1"]
    assert [(post["title"], post["message"].splitlines()) for post in hook.posts] == [(title, body)]

    [(recipients, mail)] = box.mails
    assert (recipients, mail["Subject"], mail["Bcc"]) == (["team@lab.test"], title, None)
    assert (mail.get_content_type(), mail.get_content().splitlines()) == ("text/plain", body)

    [post] = slack.posts
    escaped = "\n".join([title, *body]).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert (slack.paths, post["mrkdwn"]) == ([f"/services/T1/B2/{SECRET}"], False)
    assert post["attachments"][0]["text"] == escaped


@sqlite_only
def test_an_endpoint_that_hangs_holds_up_no_job_page_or_other_channel(client, database, hook):
    courier = Courier(database)
    with endpoints.webhook() as hung:
        hung.may_answer.clear()
        register(client, f"json://{hung.host}?rto=600", name="hung")
        register(client, f"json://{hook.host}")
        for number in (1, 2):
            submit(client)
            fail_next_job(database, "No.")
            hook.was_called.clear()
            senders = courier.dispatch()
            assert hook.was_called.wait(60) and hung.was_called.wait(60)
            assert client.get(f"{API}/experiments/{number}").json()["state"] == "failed"
            if number == 1:
                stuck, healthy = senders
                healthy.join()
        assert (len(hook.posts), len(hung.posts), stuck.is_alive()) == (2, 1, True)
        hung.may_answer.set()
        for sender in (stuck, *senders):
            sender.join()
        assert len(hung.posts) == 2


@sqlite_only
def test_a_failure_is_shown_but_no_answer_page_or_log_has_the_address(
    client, database, hook, server_log, capfd
):
    hook.status = 404
    refusing = register(client, f"json://{hook.host}/{SECRET}")
    closed = register(client, f"mailto://me:{SECRET}@127.0.0.1:{free_port()}?from=a@lab.test", name="closed")
    submit(client)
    fail_next_job(database, "No.")
    send_all(database)
    send_all(database)
    assert len(hook.posts) == 1
    answers = [client.post(f"{API}/channels/{channel}/test") for channel in (refusing, closed)]
    assert [answer.status_code for answer in answers] == [409, 409]
    assert "could not be reached" in answers[1].text
    for path in ("/team", "/account", f"{API}/channels", f"{API}/me/channels"):
        answers.append(client.get(path))
        assert "HTTP status 404" in answers[-1].text
    for address in (
        f"https://127.0.0.1/{SECRET}",
        f"slack://{SECRET}",
        f"syslog://{SECRET}",
        "json://",
        "mailtos://",
        "https://hooks.slack.com/",
        f"json://a {SECRET}",
        "",
    ):
        answers.append(client.post(f"{API}/channels", json={"name": "new", "address": address}))
        assert answers[-1].json()["detail"][0]["field"] == "address"
    assert "the channel robots" in server_log.getvalue()
    assert SECRET not in "".join(
        [server_log.getvalue(), *capfd.readouterr(), *(answer.text for answer in answers)]
    )

    hook.status = 200
    client.post(f"{API}/channels", json={"name": "robots", "dashboard_url": "http://lab.test"})
    assert client.post(f"{API}/channels/{refusing}/test").status_code == 204
    assert hook.posts[-1]["message"].endswith("http://lab.test/account")
    assert "HTTP status 404" not in client.get("/team").text


def test_a_channel_can_be_kept_to_one_user_and_is_removed_with_its_messages(client, database, hook):
    other = person(database, "other")
    channel = register(client, f"json://{hook.host}")
    client.put(f"{API}/me/channels/{channel}", json=ALL, headers=other).raise_for_status()
    assert client.post(f"{API}/channels", json={"name": "robots", "user_id": 9}).status_code == 422
    client.post(f"{API}/channels", json={"name": "robots", "user_id": 1}).raise_for_status()
    assert client.get(f"{API}/me/channels", headers=other).json() == []
    assert client.put(f"{API}/me/channels/{channel}", json=ALL, headers=other).status_code == 404
    submit(client)
    client.post(f"{API}/experiments/1/comments", json={"body": "@other"})
    assert Courier(database).dispatch() == []

    assert client.get(f"{API}/me/channels").json()[0]["topics"] == ALL
    fail_next_job(database, "No.")
    client.delete(f"{API}/channels/{channel}").raise_for_status()
    assert Courier(database).dispatch() == []
