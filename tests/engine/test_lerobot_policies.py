"""LeRobot's checkpoints, as far as they can be tested without LeRobot. tests/peers runs the real one."""

import numpy as np
import pytest

from pacact_engine.core.errors import PacactError, SpecError
from pacact_engine.core.files import write_json
from pacact_engine.inference import load_policy
from pacact_engine.interop.importing.finding import find, import_job
from pacact_engine.planning.derive import from_import
from pacact_engine.planning.fitting import fits
from pacact_engine.planning.planner import make_plan
from pacact_engine.policies.checkpoint import save_policy
from pacact_engine.policies.in_lerobot import description
from pacact_engine.runtime.local import import_into
from pacact_engine.runtime.uploaded import read_whole_run
from pacact_engine.spec.resolve import resolve
from tests import lerobot_files as files
from tests.apart import SMALLEST, environments_home, home  # noqa: F401 (fixtures)
from tests.lerobot_checkpoints import edit_step, foreign, make_early
from tests.samples import DATA, make_policy, random_observation, run_locally, stored_in, toy

CODE = "names code outside LeRobot"
FILE = "names a file outside its folder"


def configured(**changes):
    return lambda root: files.edit_json(root / "config.json", **changes)


REFUSED = {
    "a plugin's policy": (configured(type="my_policy"), f"config.json {CODE}.*my_policy"),
    "a step's class": (
        lambda root: edit_step(root, 1, **{"class": "lab.steps.Crop"}),
        f"policy_pre.* {CODE}",
    ),
    "a lookalike": (
        lambda root: edit_step(root, 1, **{"class": "lerobot_extra.Crop"}),
        f"policy_pre.* {CODE}",
    ),
    "remote code": (
        lambda root: edit_step(root, 1, config={"trust_remote_code": True}),
        f"policy_pre.* {CODE}",
    ),
    "a backbone's code": (configured(vlm={"auto_map": {"AutoModel": "lab.Model"}}), f"config.json {CODE}"),
    "a tokenizer's code": (
        lambda root: write_json(
            root / "tokenizer/tokenizer_config.json", {"auto_map": {"AutoTokenizer": "a.B"}}
        ),
        f"tokenizer/tokenizer_config.json {CODE}",
    ),
    "a module": (lambda root: (root / "modeling.py").write_text("pass"), "modeling.py is code outside"),
    "statistics elsewhere": (
        lambda root: edit_step(root, 3, state_file="../a.safetensors"),
        f"policy_.* {FILE}",
    ),
    "a backbone elsewhere": (configured(vlm_model_name="/data/vlm"), f"config.json {FILE}"),
    "an adapter": (configured(use_peft=True), "config.json is of a PEFT adapter"),
    "no inputs": (configured(input_features={}), "config.json: input_features"),
    "no action": (configured(output_features={}), "config.json has no 'action'"),
    "no processor": (lambda root: (root / "policy_postprocessor.json").unlink(), "policy_post.* is missing"),
    "cut weights": (lambda root: files.cut(root / "model.safetensors"), "model.safetensors is cut off"),
}


@pytest.mark.parametrize(("change", "words"), REFUSED.values(), ids=REFUSED)
def test_a_checkpoint_is_refused_with_its_file_and_cause(tmp_path, change, words):
    change(foreign(tmp_path / "given"))
    with pytest.raises(PacactError, match=f"^{words}"):
        import_into(tmp_path / "store", tmp_path / "given")
    assert list((tmp_path / "store").iterdir()) == []


def test_a_fine_tuned_model_asks_for_its_datasets_inputs_and_not_its_base_models(tmp_path):
    cameras = {
        f"observation.images.{name}": [3, 256, 256] for name in ("camera1", "camera2", "empty_camera_0")
    }
    root = foreign(
        tmp_path / "given",
        {"observation.state": [32], **cameras},
        trained_on={"observation.state": [2]},
        rename_map={"observation.images.top": "observation.images.camera2"},
        type="smolvla",
        empty_cameras=1,
        resize_imgs_with_padding=[512, 512],
    )
    facts = import_job(find(root), "tuned").arguments
    assert list(facts["inputs"]) == ["observation.state", "observation.images.top"]
    assert fits(facts)["toy-camera"] == []
    files.edit_json(root / "config.json", resize_imgs_with_padding=None)
    assert "256 × 256 in it" in fits(import_job(find(root), "tuned").arguments)["toy-camera"][0]


def test_a_spec_says_what_a_checkpoint_of_lerobots_cannot_do(tmp_path):
    store = tmp_path / "store"
    theirs = import_into(store, foreign(tmp_path / "given")).id
    act = import_into(store, DATA / "act_checkpoint").id
    tested = {"method": "lerobot", "checkpoint": theirs}
    for changes, field, words in [
        ({"methods": ["lerobot"]}, "methods.0.checkpoint", "imported checkpoint"),
        (
            {"methods": [tested | {"method": "pac-act"}]},
            "methods.0.checkpoint",
            "method lerobot, not pac-act",
        ),
        ({"methods": [tested | {"checkpoint": act}]}, "methods.0.checkpoint", "method act, not lerobot"),
        ({"methods": [tested], "task": "contour"}, "methods.0.checkpoint", "does not fit contour"),
        ({"methods": [tested], "act": {"replan_steps": 1}}, "act.replan_steps", "no effect"),
        ({"methods": [tested], "lerobot": {"instruction": "Go"}}, "lerobot.instruction", "reads no language"),
    ]:
        with pytest.raises(SpecError) as refusal:
            make_plan(resolve(toy(**changes)), stored_in(store))
        assert [(problem.field, words in problem.message) for problem in refusal.value.problems] == [
            (field, True)
        ]


@pytest.mark.xdist_group("apart")
@pytest.mark.usefixtures("home")
def test_a_child_plays_the_test_with_the_policys_own_keys_its_instruction_and_its_seed(tmp_path, monkeypatch):
    store = tmp_path / "store"
    root = foreign(tmp_path / "given", type="smolvla", rename_map={"goal": "observation.environment_state"})
    assert fits(import_job(find(root), "given").arguments)["toy"]
    job = import_into(store, root, {"goal": "observation.environment_state"})
    spec = from_import(stored_in(store)(job.id))
    assert (spec["task"], spec["methods"]) == (
        "toy",
        [{"method": "lerobot", "label": "lerobot-smolvla", "checkpoint": job.id}],
    )
    with pytest.raises(PacactError, match="pacact task install lerobot"):
        run_locally(spec, tmp_path / "without", [store])

    monkeypatch.setattr(description, "ENVIRONMENT", SMALLEST)
    monkeypatch.setattr(description, "SERVED", "pacact_apart.policy:StandIn")
    variants = {"usual": {}, "other noise": {"seed": 1}, "misled": {"instruction": "Run away."}}
    spec["methods"] = [
        spec["methods"][0] | {"label": label, "overrides": {"lerobot": changes}}
        for label, changes in variants.items()
    ]
    run = run_locally(spec, tmp_path / "run", [store])
    outputs = run.outputs()
    assert [(row["successes"], row["memory_weights_mb"]) for row in outputs.rows] == [(4, 7), (4, 7), (0, 7)]
    usual, other_noise = (outputs.table(row, "steps")["action_0"][0] for row in outputs.rows[:2])
    assert usual != other_noise

    assert len(read_whole_run(find(run.folder)).results) == 4
    files.edit_json(outputs.folders[job.id] / "policy/config.json", trust_remote_code=True)
    with pytest.raises(PacactError, match=CODE):
        read_whole_run(find(run.folder))


def test_an_act_from_before_there_were_processor_files_acts_the_same(tmp_path):
    early = make_early(files.copy("act_checkpoint", tmp_path / "early"))
    imported = tmp_path / "store/jobs" / import_into(tmp_path / "store", early).id / "policy"
    today, before = load_policy(DATA / "act_checkpoint"), load_policy(imported)
    observation = {key: values[0] for key, values in random_observation(today, 1).items()}
    np.testing.assert_allclose(before.select_action(observation), today.select_action(observation), atol=1e-6)


def test_a_checkpoints_cameras_can_be_renamed_and_it_acts_the_same(tmp_path):
    front, wrist, top = (f"observation.images.{name}" for name in ("front", "wrist", "top"))
    policy = make_policy(relative=False)
    policy.scales[wrist] = policy.scales[wrist]._replace(mean=np.zeros(3, np.float32))
    save_policy(policy, tmp_path / "given")
    renaming = {front: wrist, wrist: top}
    job = import_into(tmp_path / "store", tmp_path / "given", renaming)
    assert list(job.arguments["inputs"]) == ["observation.state", wrist, top]
    original, renamed = (
        load_policy(tmp_path / "given"),
        load_policy(tmp_path / "store/jobs" / job.id / "policy"),
    )
    observation = {key: values[0] for key, values in random_observation(original, 1).items()}
    np.testing.assert_array_equal(
        renamed.select_action({renaming.get(key, key): values for key, values in observation.items()}),
        original.select_action(observation),
    )
    for wrong, words in [
        ({"side": top}, "inputs are: observation.state, "),
        ({front: wrist}, "same name"),
        ({front: "observation.environment_state"}, "cannot be renamed to"),
        ({"observation.state": "joints"}, "all but its cameras"),
    ]:
        with pytest.raises(PacactError, match=words):
            import_into(tmp_path / "store", tmp_path / "given", wrong)
