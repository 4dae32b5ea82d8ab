import json
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pacact_engine.core.errors import SpecError
from pacact_engine.spec.reading import parse, read_file
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.variants import variants

ROOT = Path(__file__).parents[2]
CLEAN = """\
task: contour
seeds: [22, 32]
demos:
  episodes: 200
posttrain:
  steps: 200000
  actor_learning_rate: 0.000001
"""
SETTINGS = [
    (group, key) for group, field in Recipe.model_fields.items() for key in type(field.default).model_fields
]


def read(text):
    return resolve(parse(text if isinstance(text, bytes) else text.encode()))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.000001", "1e-6"),
        CLEAN.replace("200000", "2e5"),
        CLEAN.replace("200000", "200_000"),
        CLEAN.replace("200\n", "200.0\n"),
        CLEAN.replace("contour", "Contour"),
        CLEAN.replace("[22, 32]", "022, 32"),
        CLEAN + "methods: [ACT, PAC_ACT, Pac-Act-Plus]\nreward:\n  # time: 1\n",
    ],
)
def test_a_spec_reads_as_meant(text):
    spec = read(text)
    assert spec == read(CLEAN)
    assert (spec.posttrain.steps, spec.posttrain.actor_learning_rate, spec.seeds) == (200_000, 1e-6, (22, 32))


@pytest.mark.parametrize("name", ["no", "1.10", "2027-01-02", "007", "힘 <b>$x$"])
def test_a_name_stays_text(name):
    assert read(f"task: contour\nname: {name}").name == name


@pytest.mark.parametrize(
    ("text", "field", "words"),
    [
        ("demos: {episode: 3}", "demos.episode", "Did you mean episodes"),
        ("colour: red", "colour", "Valid here"),
        ("demos: {episodes: many}", "demos.episodes", "finite number"),
        ("demos: {episodes: true}", "demos.episodes", "finite number"),
        ("demos: {episodes: 2.5}", "demos.episodes", "whole number"),
        ("demos: {episodes: 0}", "demos.episodes", "at least 1"),
        ("demos: 5", "demos", "mapping"),
        ("posttrain: {beta1: .nan}", "posttrain.beta1", "finite"),
        ("posttrain: {beta1: NaN}", "posttrain.beta1", "finite"),
        ("posttrain: {beta1: 1e999}", "posttrain.beta1", "finite"),
        ("posttrain:\n  beta1: 0,5", "posttrain.beta1", "0.5"),
        ("posttrain: {chunk_steps: 33}", "posttrain.chunk_steps", "K = 32"),
        ("posttrain: {minibatch: 9999}", "posttrain.minibatch", "rollout_chunks"),
        ("posttrain: {steps: 100}", "posttrain.steps", "never learns"),
        ("act: {heads: 3}", "act.heads", "divide"),
        ("preset: huge", "preset", "quick, smoke"),
        ("methods: [ppo]", "methods.0.method", "act, pac-act"),
        ("methods: []", "methods", "at least one"),
        ("methods: [act, ACT]", "methods.1.label", "twice"),
        ("methods: [{method: act, lable: x}]", "methods.0.lable", "label"),
        ("methods: [{method: act, overrides: {act: {wide: 1}}}]", "methods.0.overrides.act.wide", "width"),
        ("methods: [{method: act, checkpoint: /etc/passwd}]", "methods.0.checkpoint", "job id"),
        ("seeds: [22, 2.2e1]", "seeds", "22 is given twice"),
        ("seeds: [0, 0]", "seeds", "0 is given twice"),
        ("task: contour", "task", "lines 1 and 2"),
        ("demos:\n  episodes: 1\n  episodes: 2", "demos.episodes", "lines 3 and 4"),
        ("evaluation: {first_seed: 500010}", "evaluation.first_seed", "validation"),
        ("evaluation: {first_seed: 0}", "evaluation.first_seed", "demos"),
        ("evaluation: {conditions: [{nam: a}]}", "evaluation.conditions.0.nam", "name"),
        ("sweep: {posttrain.beta3: [1]}", "sweep.posttrain.beta3", "beta2"),
        ("sweep: {posttrain.beta1: [1, 1.0]}", "sweep.posttrain.beta1", "twice"),
        ("sweep: {posttrain.chunk_steps: [4, 64]}", "sweep.posttrain.chunk_steps", "chunk_steps=64"),
        ("methods: act\nsweep: {posttrain.beta1: [1]}", "sweep.posttrain.beta1", "has no effect on act"),
        ('name: "a\\0b"', "name", "control characters"),
        ("demos:\n\tepisodes: 3", "spec", "line 3"),
        ("x: !!python/object/apply:os.getcwd []", "spec", "not valid YAML"),
        ("name:\xa0a\nseeds: 1", "spec", "non-breaking"),
        ("x: &a [*a]", "spec", "nests over"),
        ("x: " + "[" * 5000, "spec", "nests over"),
        ("#" * 100_001, "spec", "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_refused_by_field(text, field, words):
    with pytest.raises(SpecError) as refusal:
        read(f"task: contour\n{text}")
    assert refusal.value.problems[0].field == field
    assert words in refusal.value.problems[0].message


@pytest.mark.parametrize(
    ("text", "field"),
    [
        (b'{"task": "contour", "task": "contour"}', "task"),
        (b'{"task": "contour", "reward": {"time": NaN}}', "reward.time"),
        (b'{"task": "contour", "demos": {"episodes": true}}', "demos.episodes"),
        (b'{"task": "contour", "name": "\\ud800"}', "name"),
        (b'{"task": "contour",}', "spec"),
        (b"{}", "task"),
        (b"[]", "spec"),
    ],
)
def test_bad_json_is_refused_by_field(text, field):
    with pytest.raises(SpecError) as refusal:
        resolve(parse(text, is_json=True))
    assert refusal.value.problems[0].field == field


def test_an_override_wins_over_the_preset_and_leaves_the_rest():
    spec = read("task: contour\npreset: smoke\npretrain: {updates: 7}")
    assert (spec.pretrain.updates, spec.pretrain.batch_size, spec.name) == (7, 16, "contour-smoke")


def test_an_optional_setting_of_a_preset_can_be_switched_off():
    specs = [
        read(f"task: contour\npreset: paper\nact: {{ensemble_decay: {text}}}")
        for text in ("None", "null", "0")
    ]
    assert [spec.act.ensemble_decay for spec in specs] == [None, None, 0]


def test_what_is_printed_is_itself_the_same_spec():
    spec = read(
        """
        task: contour
        methods: [act, {method: pac-act, label: 느린, overrides: {posttrain: {steps: 1e5}}}]
        sweep: {posttrain.beta1: [0, 3e0]}
        evaluation: {conditions: [{name: wide, position_range_mm: 30}]}
        """
    )
    assert spec.dump()["methods"][1]["overrides"] == {"posttrain": {"steps": 100_000}}
    assert read(json.dumps(spec.dump())) == spec == read(yaml.safe_dump(spec.dump()))
    assert [(one.label, one.recipe.posttrain.beta1) for one in variants(spec)[1:]] == [
        ("느린 posttrain.beta1=0", 0),
        ("느린 posttrain.beta1=3", 3),
    ]


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


@given(
    st.sampled_from(SETTINGS),
    st.sampled_from(["methods", "seeds", "sweep", "name", "preset", "act"]),
    anything,
)
def test_any_value_is_either_resolved_or_refused_plainly(setting, heading, value):
    for raw in ({setting[0]: {setting[1]: value}}, {heading: value}, {"sweep": {".".join(setting): value}}):
        try:
            spec = resolve({"task": "contour", **raw})
        except SpecError as error:
            assert all(problem.field and problem.message for problem in error.problems)
        else:
            assert resolve(json.loads(json.dumps(spec.dump(), allow_nan=False))) == spec


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.name)
def test_the_examples_are_valid(path):
    assert resolve(read_file(path)).name


def test_the_specs_in_the_docs_are_valid():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    blocks = [block for page in pages for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]
    assert blocks
    # A block that starts with a robot is a cell.yaml.
    assert all(read(block).task for block in blocks if not block.lstrip().startswith("robot:"))
