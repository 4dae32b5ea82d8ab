"""A sweep's short labels, and the swept values that its keys hold."""

import pytest

from pacact_engine.spec.fields import setting
from pacact_engine.spec.labels import SHORT_NAMES, _declared_name, key_parts, short_label, short_names
from tests import made_up


@pytest.mark.parametrize(
    ("key", "label"),
    [
        ("pac-act posttrain.beta1=0.3", "pac-act, β1 = 0.3"),
        ("ours posttrain.beta1=0 posttrain.beta2=1e-05 #7", "ours, β1 = 0, β2 = 1e-05 #7"),
        ("pac-act demos.episodes=10 (start)", "pac-act, demos = 10 (start)"),
        ("act pretrain.learning_rate=0.001", "act, pretrain learning rate = 0.001"),
        ("act scene.probe_radius_mm=2 pretrain.kl_weight=1", "act, probe radius (mm) = 2, KL weight = 1"),
        ("pac-act reward.force=0", "pac-act, force weight = 0"),
        ("my.own=1 no.such=2", "my.own=1 no.such=2"),
    ],
)
def test_a_key_has_a_short_label(key, label):
    assert short_label(key) == label
    assert key_parts(key).without() == key


def test_no_two_settings_share_a_name_even_if_a_plugin_declares_one_that_is_taken():
    assert len(set(SHORT_NAMES.values())) == len(SHORT_NAMES)
    assert _declared_name("heat", setting(1, "Temperature", "", short="τ")) == "τ"
    declared = {"a.x": "β1", "b.x": "β1", "c.x": "rate", "c.y": "rate", "c.z": "τ"}
    assert list(short_names(declared).values()) == ["a β1", "b β1", "c.x", "c.y", "τ"]


def test_rows_keep_their_key_and_gain_a_label_and_the_values_that_were_swept(tmp_path):
    sweep = {"posttrain.beta1": [0.3], "reward.sparse": [True], "pretrain.schedule": ["constant"]}
    outputs = made_up.outputs(tmp_path, methods=["pac-act"], sweep=sweep)
    start, trained = outputs.rows[0], outputs.rows[-1]
    assert trained["variant"] == "pac-act posttrain.beta1=0.3 reward.sparse=true pretrain.schedule=constant"
    assert trained["label"] == "pac-act, β1 = 0.3, sparse = true, pretrain schedule = constant"
    assert trained["swept"] == {path: value for path, [value] in sweep.items()}
    assert start["swept"] == {"pretrain.schedule": "constant"}
