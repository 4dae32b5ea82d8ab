"""The new-experiment form: all that it sends is in sight, and each refusal stands beside its field."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st

from pacact_backend.experiments import form
from pacact_backend.experiments.form_fields import fields_by_path, from_text, groups, to_text
from pacact_backend.experiments.form_hints import Hints
from pacact_backend.settings import Settings
from pacact_backend.web.templates import fill
from pacact_engine.spec import reading
from pacact_engine.spec.merging import merge
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.templates import TEMPLATES
from tests.forms import Page
from tests.samples import DATA

NEW = "/experiments/new"
EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))
STUDIES = {f"template {name}": template.spec for name, template in TEMPLATES.items()}
STUDIES |= {path.name: reading.read_file(path) for path in EXAMPLES}
JOB, OTHER_JOB = "0123456789abcdef0123", "1" * 20


def through_the_form(raw):
    """Fills the real template in, and reads it back as a browser would send it."""
    markup = fill(
        "form_inputs.html",
        entries=form.filled(raw),
        problems={},
        hints=Hints(),
        groups=groups(),
        servers={},
        cells={},
        home=Path("an empty home"),
        input_names=form.INPUT_NAMES,
    )
    return form.raw_spec(form.posted(Page(markup).data))


def started(client, response):
    assert response.status_code == 303, Page(response.text).problems
    return client.get(f"/api/v1{response.headers['location']}").json()


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home")


@pytest.fixture
def blank(client):
    return Page(client.get(NEW).text)


def test_every_setting_but_the_test_conditions_has_a_field_with_help():
    fields = {path for path, field in fields_by_path().items() if field.help}
    paths = {f"{group}.{key}" for group, values in Recipe().model_dump().items() for key in values}
    assert paths - fields == {"evaluation.conditions"}


@pytest.mark.parametrize("name", STUDIES)
def test_each_template_and_example_passes_through_the_form_unchanged(name):
    assert resolve(through_the_form(STUDIES[name])) == resolve(STUDIES[name])


labels = st.text(st.sampled_from("""ab1 ,:#"'<&>[{\\é힘"""), min_size=1, max_size=8).map(
    lambda text: f"x{text}x"
)
conditions = st.lists(labels, min_size=1, max_size=2, unique=True).map(
    lambda names: [{"name": name, "action_delay_steps": index} for index, name in enumerate(names)]
)
overrides = st.fixed_dictionaries(
    {},
    optional={
        "evaluation": st.fixed_dictionaries({"conditions": conditions}),
        "posttrain": st.fixed_dictionaries(
            {"clip": st.floats(0.01, 0.9)}, optional={"critic_keeps_decoder": st.booleans()}
        ),
    },
)
checkpoints = st.sampled_from([JOB, OTHER_JOB, {"22": JOB}, {"22": JOB, "32": OTHER_JOB}])
variants = st.one_of(
    st.fixed_dictionaries(
        {"method": st.just("pac-act"), "label": labels, "overrides": overrides},
        optional={"checkpoint": checkpoints},
    ),
    st.fixed_dictionaries({"method": st.just("remote"), "label": labels, "server": st.just("pi05")}),
)
edits = st.fixed_dictionaries(
    {},
    optional={
        "name": labels,
        "preset": st.sampled_from(["smoke", "quick", "paper"]),
        "seeds": st.lists(st.integers(0, 2**32 - 1), min_size=1, max_size=2, unique=True),
        "reuse": st.booleans(),
        "device": st.sampled_from(["any", "gpu"]),
        "pretrain": st.fixed_dictionaries({"learning_rate": st.floats(1e-12, 1)}),
        "sweep": st.just({"evaluation.protocols": [["completion"], ["force", "completion"]]}),
    },
)


@given(
    st.sampled_from(list(STUDIES)), edits, st.lists(variants, max_size=3, unique_by=lambda row: row["label"])
)
def test_an_edited_study_passes_through_the_form_unchanged(name, changes, more_variants):
    assume("sweep" not in changes or "protocols" not in STUDIES[name].get("evaluation", {}))
    raw = merge(STUDIES[name], changes)
    if more_variants:
        raw["methods"] = [*resolve(STUDIES[name]).dump()["methods"], *more_variants]
    assert resolve(through_the_form(raw)) == resolve(raw)


@pytest.mark.parametrize("value", ["a, b", "[x", '"', "", [], ["a b", "c"], [["1"], []], {"a": ["1"]}])
def test_a_value_that_plain_text_would_garble_is_quoted(value):
    assert from_text(to_text(value)) == value


def test_a_setting_is_sent_even_when_it_equals_the_presets_value():
    usual = Recipe().act.replan_steps
    assert through_the_form({"act": {"replan_steps": usual}})["act"] == {"replan_steps": str(usual)}


def test_a_template_leaves_nothing_in_more_but_its_test_conditions():
    for raw in STUDIES.values():
        assert set(form.paths_in(form.from_more(form.filled(raw)))) <= {"evaluation.conditions"}


def test_a_tasks_own_baseline_is_a_row_and_can_be_left_out():
    assert [row.label for row in form.filled({"task": "cross"}).variants] == ["", "", "", "act, no history"]
    usual = ["act", "pac-act", "pac-act-plus"]
    assert resolve(through_the_form({"task": "cross", "methods": usual})).dump()["methods"] == usual


def test_a_form_sent_twice_creates_one_experiment(client, blank):
    places = [blank.send(client, changes).headers["location"] for changes in ({}, {}, {"seeds": "32"})]
    assert places == ["/experiments/1", "/experiments/1", "/experiments/2"]


def test_more_adds_to_the_fields(client, blank):
    changes = {"posttrain.epochs": " 3 ", "act.pre_norm": "false", "more": "posttrain:\r\n  beta1: 2e0"}
    changes |= {"sweep.setting": "posttrain.beta2", "sweep.value": "0 1"}
    changes["more"] += "\r\nsweep: {posttrain.clip: [0.1]}"
    spec = started(client, blank.send(client, changes))["spec"]
    assert (spec["posttrain"]["epochs"], spec["posttrain"]["beta1"], spec["act"]["pre_norm"]) == (3, 2, False)
    assert spec["sweep"] == {"posttrain.beta2": [0, 1], "posttrain.clip": [0.1]}


def rows(prefix, *pairs):
    return {f"{prefix}.setting": [path for path, _ in pairs], f"{prefix}.value": [text for _, text in pairs]}


SECOND = "methods.1.overrides"
REFUSALS = [
    ({"seeds": "22, x"}, {"seeds"}, "finite number"),
    ({"posttrain.beta1": "-1"}, {"posttrain.beta1"}, "Must be at least 0"),
    ({"pace.speeds": "[1, 2"}, {"pace.speeds"}, "bracket"),
    ({"stored-dataset": JOB}, {"dataset"}, "No finished"),
    ({"methods": []}, {"methods"}, "at least one"),
    ({"methods": ["act", "nonesuch"]}, {"methods.1.method"}, "is not one of"),
    ({"methods.1.label": "x" * 101}, {"methods.1.label"}, "longer than 100"),
    ({"methods.1.checkpoint": "abc"}, {"methods.1.checkpoint"}, "job id"),
    ({"methods.1.checkpoint": f"22: {JOB}\r\n22: {JOB}"}, {"methods.1.checkpoint"}, "twice"),
    (rows(SECOND, ("", ""), ("posttrain.beta1", "-1")), {f"{SECOND}.1"}, "Must be at least 0"),
    (rows(SECOND, ("posttrain.beta1", "")), {f"{SECOND}.0"}, "Needs a value"),
    (rows(SECOND, ("", "3")), {f"{SECOND}.0"}, "Choose the setting"),
    (
        rows(SECOND, ("posttrain.beta1", "1"), ("posttrain.beta1", "2")),
        {f"{SECOND}.0", f"{SECOND}.1"},
        "twice",
    ),
    (rows(SECOND, ("posttrain.chunk_steps", "33")), {f"{SECOND}.0"}, "K = 32"),
    (rows("sweep", ("posttrain.beta1", "0, 1"), ("posttrain.beta2", "0, x")), {"sweep.1"}, "finite number"),
    (rows("sweep", ("posttrain.chunk_steps", "4, 33")), {"sweep.0"}, "K = 32"),
    ({"act.chunk_size": "8", "posttrain.chunk_steps": "9"}, {"posttrain.chunk_steps"}, "K = 8"),
    ({"act.chunk_size": "4", "act.replan_steps": "4"}, {"posttrain.chunk_steps"}, "K = 4"),
    ({"diffusion.chunk_size": "32"}, {"diffusion.chunk_size"}, "no effect"),
    (rows("methods.0.overrides", ("posttrain.beta1", "1")), {"methods.0.overrides.0"}, "no effect on act"),
    ({"methods": ["diffusion"]} | rows("sweep", ("act.chunk_size", "8, 16")), {"sweep.0"}, "no effect"),
    (
        {"methods": ["act", "pac-act"], "posttrain.steps": "18000"}
        | rows(SECOND, ("posttrain.steps", "19000")),
        {"posttrain.steps"},
        "pac-act overrides it",
    ),
    ({"methods.1.checkpoint": JOB}, {"methods.1.checkpoint"}, "No finished"),
    ({"methods": ["act", "act"]}, {"methods.1.label"}, "twice"),
    ({"methods": ["remote"]}, {"methods.0.server"}, "needs a server"),
    ({"methods": ["remote"], "methods.0.server": "gone"}, {"methods.0.server"}, "is registered as gone"),
    ({"more": "posttrain: {beta1: -1}"}, {"more"}, "posttrain.beta1: must be at least 0"),
    ({"more": "posttrain: ["}, {"more"}, "not valid YAML"),
    ({"more": "posttrain: 3"}, {"more"}, "mapping"),
    ({"more": "sweep: {beta1: [1]}"}, {"more"}, "with its group"),
    ({"more": "nonesuch: {a: 1}"}, {"more"}, "is not a setting"),
    ({"more": "posttrain: {steps: 9000}", "posttrain.steps": "8000"}, {"more", "posttrain.steps"}, "both"),
    ({"more": "methods: [act]"}, {"more", "methods"}, "both"),
    ({"more": "task: cross"}, {"more", "task"}, "both"),
    ({"more": "sweep: {act.width: [8]}"} | rows("sweep", ("act.width", "16")), {"more", "sweep.0"}, "both"),
]


def test_each_refusal_stands_beside_the_inputs_that_caused_it_and_what_was_typed_is_kept(client, blank):
    for changes, places, words in REFUSALS:
        response = blank.send(client, changes)
        page = Page(response.text)
        assert (response.status_code, set(page.problems)) == (422, places), changes
        assert all(words in " ".join(messages) for messages in page.problems.values()), page.problems
        for name, value in changes.items():
            assert page.data.getlist(name) == ([value] if isinstance(value, str) else value)
    assert client.get("/api/v1/experiments").json()["total"] == 0


def test_a_pasted_spec_moves_into_the_fields_in_place_of_what_they_held(client, blank):
    pasted = STUDIES["ablations.yaml"] | {"task": "Diamond", "evaluation": {"conditions": [{"name": "only"}]}}
    changes = {"more": yaml.safe_dump(pasted), "demos.episodes": "7", "pretrain.batch_size": "5"}
    moved = Page(blank.send(client, changes, f"{NEW}/fields").text)
    assert (moved.data["task"], moved.data["demos.episodes"]) == ("diamond", "10")
    assert list(yaml.safe_load(moved.data["more"])) == ["evaluation"]
    expected = resolve(merge(pasted, {"pretrain": {"batch_size": 5}}))
    assert started(client, moved.send(client))["spec"] == expected.dump()


def test_the_hints_follow_the_task_and_methods_while_other_input_is_wrong(client, blank):
    def hints(changes):
        return blank.send(client, changes, f"{NEW}/preview").json()["hints"]

    only_act = hints({"methods": ["act"]})
    assert only_act["unread"]["posttrain.beta1"] == "This has no effect on act."
    assert "act.width" not in only_act["unread"]
    assert hints({"methods": ["act"], "seeds": "x", "more": "["})["unread"] == only_act["unread"]
    assert "act.width" in hints({"methods": ["act"], "methods.0.checkpoint": "half typed"})["unread"]
    assert "teaching.environments" in hints({"teaching.steps": "0"})["unread"]
    assert ["posttrain.beta1" in read for read in hints({})["read_by_variant"]] == [False, True, True]
    assert {"pac-act", "remote"} <= set(hints({"task": "offline"})["unavailable"])


def test_a_whole_spec_of_the_first_release_moves_into_the_fields_that_are_read(client, blank):
    answers = json.loads((DATA / "homes/0.1.0/answers.json").read_text())
    printed = answers["api"]["/experiments/1"]["spec"]
    moved = Page(blank.send(client, {"more": yaml.safe_dump(printed)}, f"{NEW}/fields").text)
    assert (moved.data["act.width"], moved.data["diffusion.chunk_size"]) == ("8", "")
    assert started(client, moved.send(client))["spec"] == resolve(printed).dump()
