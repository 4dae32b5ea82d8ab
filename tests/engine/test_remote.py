import shutil
import time
from contextlib import closing

import msgpack
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.files import write_json
from pacact_engine.interop.openpi.client import Connection, RemoteDriver
from pacact_engine.interop.openpi.wire import pack, unpack
from pacact_engine.runtime.context import StoppedError
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.checking import validated
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.servers import Server
from tests.mock_policy import mock_server
from tests.samples import run_locally, tiny
from tests.servers import free_port, policy_server

REMOTE = [{"method": "remote", "server": "Mine"}]
STILL = np.tile([0, 0, 0.04], (300, 1))
BRIEF = tiny(methods=REMOTE, evaluation={"episodes": 1, "protocols": "force"})


def connect_only(folder, server, stop_requested=lambda: False):
    run = LocalRun(resolve(BRIEF), folder, servers={"mine": server})
    run.run(run.plan.runs[0].jobs["connect"], lambda event: None, stop_requested)


def test_arrays_travel_as_openpi_tags_them():
    sent = pack({"a": np.array([[1, 2]], np.uint8), "b": np.float32(2)})
    assert msgpack.unpackb(sent) == {
        "a": {b"__ndarray__": True, b"data": b"\x01\x02", b"dtype": "|u1", b"shape": [1, 2]},
        "b": {b"__npgeneric__": True, b"data": 2.0, b"dtype": "<f4"},
    }
    with pytest.raises(ValueError, match="not openpi's"):
        unpack(msgpack.packb({"a": {b"__ndarray__": True, b"data": bytes(8), b"dtype": "|O", b"shape": [1]}}))


def test_a_served_checkpoint_gives_the_episodes_that_it_gives_locally(tiny_run, tmp_path):
    local = tiny_run.outputs()
    with policy_server(tiny_run.folder / local.rows[2]["checkpoint"]) as address:
        served = run_locally(
            tiny(methods=REMOTE), tmp_path, servers={"mine": Server(address=address)}
        ).outputs()
        with (
            pytest.raises(InvalidStatus, match="403"),
            connect(address, origin="http://localhost", proxy=None),
        ):
            pass
        with connect(address, proxy=None) as socket:
            assert unpack(socket.recv())["action_size"] == 3
            socket.send(pack({"observation/state": np.zeros(5)}))
            assert "has the shape (5,)" in socket.recv()
    assert address.startswith("ws://127.0.0.1:")
    for here, there in zip(local.rows[2:], served.rows, strict=True):
        assert (there["variant"], there["latency_device"], there["policy_faults"]) == ("mine", "remote", 0)
        steps, remote_steps = local.table(here, "steps"), served.table(there, "steps")
        for column in ("x_mm", "y_mm", "z_mm", "regions"):
            np.testing.assert_allclose(remote_steps[column], steps[column], atol=0.01)


def test_each_kind_of_fault_ends_its_own_episode_and_is_counted(tmp_path):
    heard = []

    def answer(socket, observation, number):
        heard.append(observation)
        faults = {
            1: lambda: time.sleep(2.5),
            2: socket.close,
            3: lambda: socket.send(pack({"actions": STILL[:, :2]})),
            4: lambda: socket.send(pack({"actions": STILL * np.nan})),
            5: lambda: socket.send("Traceback: out of memory"),
            6: lambda: socket.send(b"\xc1"),
        }
        time.sleep(0.005)
        faults.get(number, lambda: socket.send(pack({"actions": STILL})))()

    with mock_server(answer) as address:
        keys = "observation.state: state\nobservation.images.wrist: cam"
        server = Server(address=address, prompt="Trace it", keys=keys, timeout_s=2, replan_steps=300)
        raw = tiny(methods=REMOTE, evaluation={"episodes": 7, "protocols": "completion"})
        outputs = run_locally(raw, tmp_path, servers={"mine": server}).outputs()
    [row] = outputs.rows
    assert outputs.table(row, "episodes")["end_reason"].tolist() == ["policy fault"] * 6 + ["time-out"]
    assert (row["episodes"], row["policy_faults"], row["mean_steps"]) == (7, 6, 600)
    assert row["latency_mean_ms"] > 5
    assert (set(heard[0]), heard[0]["prompt"], heard[0]["cam"].shape) == (
        {"state", "cam", "prompt"},
        "Trace it",
        (16, 16, 3),
    )


def test_a_server_that_is_unknown_or_down_is_named(tmp_path):
    with pytest.raises(SpecError, match="no policy server is registered as mine"):
        run_locally(tiny(methods=REMOTE), tmp_path)
    with pytest.raises(PacactError, match=r"The policy server mine at ws://127\.0\.0\.1"):
        run_locally(
            tiny(methods=REMOTE), tmp_path, servers={"mine": Server(address=f"127.0.0.1:{free_port()}")}
        )
    for address in ("http://localhost", "ws://me:secret@localhost", "ws://localhost:port", ""):
        with pytest.raises(SpecError, match="address"):
            validated(Server, {"address": address})


def test_a_server_file_beside_a_checkpoint_is_never_followed(tiny_run, tmp_path):
    store, job, heard = (
        shutil.copytree(tiny_run.folder, tmp_path / "store"),
        tiny_run.plan.runs[0].checkpoint_job,
        [],
    )
    with mock_server(lambda socket, *_: (heard.append(1), socket.close())) as address:
        write_json(store / "jobs" / job / "server.json", {"server": {"address": address}, "tip_history": 0})
        raw = tiny(
            methods=[{"method": "act", "checkpoint": job}], evaluation={"episodes": 1, "protocols": "force"}
        )
        [row] = run_locally(raw, tmp_path / "run", [store]).outputs().rows
    assert (heard, row["latency_device"]) == ([], "cpu")


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("KeyError: 'observation/image'", "KeyError: 'observation/image'"),
        (pack({"action": STILL}), "no `actions`, only action"),
        (pack({"actions": STILL[0]}), r"shape \(3,\), not \(steps, 3\)"),
        (pack({"actions": np.zeros((10, 32))}), r"shape \(10, 32\).* padded_actions"),
        (pack({"actions": STILL * np.nan}), "NaN"),
    ],
    ids=["error", "no actions", "no chunk", "padded", "NaN"],
)
def test_connect_fails_with_the_cause_if_a_real_observation_gets_no_usable_answer(tmp_path, reply, words):
    with (
        mock_server(lambda socket, *_: socket.send(reply)) as address,
        pytest.raises(PacactError, match=f"^The policy server mine at .*{words}"),
    ):
        connect_only(tmp_path, Server(address=address))


def test_connect_outwaits_the_time_out_for_a_first_compile_and_can_be_cancelled_meanwhile(tmp_path):
    heard = []

    def compile_first(socket, observation, number):
        heard.append(observation)
        time.sleep(1.5)
        socket.send(pack({"actions": STILL}))

    with mock_server(compile_first) as address:
        server = Server(address=address, timeout_s=1)
        with pytest.raises(StoppedError):
            connect_only(tmp_path, server, stop_requested=lambda: True)
        connect_only(tmp_path, server)
    image = heard[-1]["observation.images.front"]
    assert (image.shape, image.dtype, image.std() > 0) == ((16, 16, 3), np.uint8, True)


def test_padding_is_cut_off_each_action():
    padded = np.hstack([np.arange(30).reshape(10, 3), np.full((10, 29), np.nan)])
    with mock_server(lambda socket, *_: socket.send(pack({"actions": padded}))) as address:
        server = Server(address=address, padded_actions=True, replan_steps=2)
        with closing(Connection(server)) as connection:
            assert connection.infer({}, 3).tolist() == [[0, 1, 2], [3, 4, 5]]


def test_the_driver_keeps_each_faults_cause_without_the_api_key():
    with mock_server(lambda socket, *_: socket.send("s3cret is over its quota"), "s3cret") as address:
        faults = []
        for api_key in ("s3cret", "wrong", ""):
            server = Server(address=address, api_key=api_key)
            with closing(RemoteDriver(server, np.array([7]), 3, lambda _: None, lambda: None)) as driver:
                assert np.isnan(driver.act(np.array([0]), lambda _: {})).all()
            faults += driver.faults
    assert faults == [
        "[API key] is over its quota",
        "it refused the API key (HTTP 401)",
        "it may need an API key (HTTP 401)",
    ]


def test_a_run_signs_in_with_the_api_key_and_keeps_it_out_of_its_folder(tmp_path):
    with mock_server(lambda socket, *_: socket.send(pack({"actions": STILL})), "s3cret") as address:
        server = Server(address=address, api_key=" s3cret\n", replan_steps=300)
        [row] = run_locally(BRIEF, tmp_path, servers={"mine": server}).outputs().rows
    assert (row["policy_faults"], row["latency_calls"] > 0) == (0, True)
    assert not [path for path in tmp_path.rglob("*.*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_a_redirect_to_another_address_is_not_followed():
    with (
        mock_server(lambda *_: None) as elsewhere,
        mock_server(lambda *_: None, redirect=f"ws://{elsewhere}") as address,
        pytest.raises(ValueError, match="cannot follow redirect"),
    ):
        Connection(Server(address=address))
