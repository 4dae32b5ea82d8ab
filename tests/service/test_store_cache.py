"""The parts of the S3 store that need no server."""

import subprocess
import sys
import threading
from unittest.mock import Mock

import pytest

from pacact_backend.settings import load_settings
from pacact_backend.store import bucket, memo
from pacact_backend.store.cache import Cache
from pacact_backend.store.errors import StoreError
from pacact_backend.store.sending import Sender
from pacact_engine.core.errors import PacactError
from pacact_engine.runtime.manifest import FileRecord

HOLD = """
import sys
from pathlib import Path
from pacact_backend.store.cache import Cache
with Cache(Path(sys.argv[1]), 0).holding(Path(sys.argv[2])):
    print(flush=True)
    sys.stdin.read()
"""


def add(cache, job_id, linger_s=0):
    folder = cache.root / "jobs" / job_id / "1"
    with cache.holding(folder, linger_s):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "file").write_bytes(bytes(100))
    return folder


def held(cache):
    return sorted(path.parts[-3] for path in cache.root.glob("jobs/*/1/file"))


def test_the_cache_evicts_the_least_recently_used_entries_that_nobody_is_using(tmp_path):
    cache = Cache(tmp_path, budget_bytes=400)
    in_use = add(cache, "a")
    for job_id in "bcdb":
        add(cache, job_id)
    add(cache, "e", linger_s=60)
    command = [sys.executable, "-c", HOLD, tmp_path, in_use]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        cache.make_room(100)
        assert held(cache) == ["a", "b", "e"]
        cache.make_room(400)
        assert held(cache) == ["a", "e"]
        other.kill()
    cache.make_room(400)
    assert (held(cache), cache.size_bytes()) == (["e"], 100)


def test_a_copy_is_trusted_only_while_neither_it_nor_its_object_has_changed(tmp_path):
    cache = Cache(tmp_path, budget_bytes=400)
    path = add(cache, "a") / "file"
    record = FileRecord(100, "hash", 1)
    assert not cache.has(path, record)
    cache.vouch(path, record)
    assert (cache.has(path, record), cache.has(path, record._replace(sha256="other"))) == (True, False)
    path.write_bytes(bytes(99))
    assert not cache.has(path, record)


def test_a_saved_state_is_sent_last_and_is_no_newer_than_the_other_files(tmp_path):
    for name in ("resume.safetensors", "metrics.jsonl", "v-episodes.parquet", "v-steps.parquet"):
        (tmp_path / name).write_text("old")
    sent = {}

    def upload(file, key, tick):
        (tmp_path / "new").write_text("new")
        (tmp_path / "new").replace(tmp_path / "resume.safetensors")
        sent[key] = file.read()

    (tmp_path / "v-steps.parquet").write_bytes(bytes(bucket.PART_BYTES + 1))
    sender = Sender(Mock(upload=upload), tmp_path, "1")
    sender.send_progress()
    assert list(sent) == [
        "1/v-steps.parquet",
        "1/metrics.jsonl",
        "1/v-episodes.parquet",
        "1/resume.safetensors",
    ]
    assert sent["1/resume.safetensors"] == b"old"
    sent.clear()
    sender.send_progress()
    assert sent == {"1/resume.safetensors": b"new"}
    sent.clear()
    (tmp_path / "resume.safetensors").unlink()
    (tmp_path / "metrics.jsonl").write_text("longer")
    sender.send_progress()
    assert sent == {}
    sender.send_progress(is_last=True)
    assert sent == {"1/metrics.jsonl": b"longer"}
    sent.clear()
    (tmp_path / "result.json").write_text("{}")
    sender.send_progress()
    assert sent == {}


def test_a_page_gets_the_last_answer_while_the_store_is_silent_or_failing(monkeypatch):
    monkeypatch.setattr(memo, "_WAIT_S", 0.01)
    answers = memo.Memo("none")
    assert answers.renew("key", lambda: ("first", 0)) == "first"
    assert answers.renew("failing", Mock(side_effect=StoreError)) == "none"
    silence = threading.Event()
    assert answers.get("key", lambda: (silence.wait(), 0)) == "first"
    silence.set()


@pytest.mark.parametrize("absent", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_without_keys_no_client_is_made(monkeypatch, absent):
    monkeypatch.setattr(bucket, "S3Store", client := Mock())
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    monkeypatch.setenv(absent, "")
    with pytest.raises(PacactError, match=f"needs its keys. Set {absent}.$"):
        bucket.Bucket("s3://lab/pacact", timeout_s=1)
    client.assert_not_called()


@pytest.mark.parametrize(
    "url", ["lab/pacact", "gs://lab", "s3://key:secret@lab", "s3://lab/../x", "s3://lab//x"]
)
def test_a_store_url_that_is_not_a_bucket_is_refused(monkeypatch, url):
    monkeypatch.setenv("PACACT_STORE_URL", url)
    with pytest.raises(PacactError, match=r"PACACT_STORE_URL: .*s3://bucket/prefix") as refusal:
        load_settings(None)
    assert "secret" not in str(refusal.value)
