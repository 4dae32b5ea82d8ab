import itertools
import shutil
import threading
import time
from contextlib import contextmanager, suppress

import msgpack
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect
from websockets.sync.server import serve

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.files import write_json
from pacact_engine.interop.openpi.wire import pack, unpack
from pacact_engine.spec.checking import validated
from pacact_engine.spec.servers import Server
from tests.samples import run_locally, tiny
from tests.servers import free_port, policy_server

REMOTE = [{"method": "remote", "server": "Mine"}]


@contextmanager
def mock_server(answer):
    """`answer(socket, observation, connection's number)` replies to each request."""
    numbers = itertools.count()

    def handle(socket):
        number = next(numbers)
        with suppress(ConnectionClosed):
            socket.send(pack({}))
            for frame in socket:
                answer(socket, unpack(frame), number)

    with serve(handle, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.socket.getsockname()[1]}"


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
    still, heard = np.tile([0, 0, 0.04], (300, 1)), []

    def answer(socket, observation, number):
        heard.append(observation)
        faults = {
            1: lambda: time.sleep(2.5),
            2: socket.close,
            3: lambda: socket.send(pack({"actions": still[:, :2]})),
            4: lambda: socket.send(pack({"actions": still * np.nan})),
            5: lambda: socket.send("Traceback: out of memory"),
            6: lambda: socket.send(b"\xc1"),
        }
        time.sleep(0.005)
        faults.get(number, lambda: socket.send(pack({"actions": still})))()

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
