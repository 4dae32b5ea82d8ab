import math

import numpy as np
import pytest
import torch

from pacact_engine.algorithms.optimiser import update_ema
from pacact_engine.core.errors import SpecError
from pacact_engine.core.files import read_table
from pacact_engine.data.chunks import Chunks
from pacact_engine.data.dataset import Dataset
from pacact_engine.planning.planner import make_plan
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.diffusion.settings import Diffusion
from pacact_engine.policies.fact.network import Outcome
from pacact_engine.policies.fact.objective import FactObjective, progress_targets
from pacact_engine.policies.fact.settings import Fact
from pacact_engine.policies.layers.denoising import NoiseSchedule
from pacact_engine.policies.objective import Failed
from pacact_engine.policies.policy import Policy
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.settings import Sampling
from pacact_engine.stages.failures import failing_from
from tests.samples import denoiser, random_observation, run_locally, tiny, without_timings

K = 16


def test_the_schedule_is_the_cosine_one():
    def kept(share):
        return math.cos((share + 0.008) / 1.008 * math.pi / 2) ** 2

    expected = [kept(level / 100) / kept(0) for level in range(1, 100)]
    np.testing.assert_allclose(NoiseSchedule(100, 8).alphas_cumprod[:99], expected, rtol=1e-5)


@pytest.mark.parametrize("predicts_noise", [False, True])
def test_ddim_with_the_ideal_denoiser_of_a_gaussian_maps_noise_onto_it(predicts_noise):
    schedule, mean, sd = NoiseSchedule(1000, 8), 1.5, 0.5

    def ideal(x, level):
        signal = schedule.alphas_cumprod[level]
        clean = mean + signal.sqrt() * sd**2 * (x - signal.sqrt() * mean) / (signal * sd**2 + 1 - signal)
        return (x - signal.sqrt() * clean) / (1 - signal).sqrt() if predicts_noise else clean

    noise = torch.linspace(-2, 2, 9)
    np.testing.assert_allclose(
        schedule.sample(ideal, noise, 200, predicts_noise), mean + sd * noise, atol=0.02
    )


@pytest.mark.parametrize("steps", [2, 10, 100])
def test_a_small_error_in_the_predicted_noise_stays_small_in_the_sample(steps):
    schedule, mean, sd = NoiseSchedule(100, 8), 0.5, 0.5
    asked = []

    def sample(error, **options):
        def predict(noisy, timestep):
            asked.append(timestep.item())
            alpha_bar = schedule.alphas_cumprod[timestep]
            exact = (
                (1 - alpha_bar).sqrt()
                * (noisy - alpha_bar.sqrt() * mean)
                / (alpha_bar * sd**2 + 1 - alpha_bar)
            )
            return exact + error

        return schedule.sample(predict, torch.linspace(-2, 2, 9), steps, True, **options)

    assert (sample(0.01) - sample(0)).abs().max() < 0.06
    # cos((t + 1 + 0.8) / 100.8 × pi / 2), the share of signal, is a tenth or more up to t = 92.
    assert asked[0] == 92
    if steps < 100:
        first_release = [sample(error, starts_at_last_timestep=True) for error in (0, 0.01)]
        assert (first_release[1] - first_release[0]).abs().max() > 0.5


def test_only_a_checkpoint_of_the_first_release_samples_noise_from_the_last_timestep():
    new = denoiser(Diffusion(channels=[8], predicts="noise"))
    stored = new.config.model_dump(mode="json", exclude={"settings", "starts_at_last_timestep", "limits"})
    config = PolicyConfig.model_validate(stored | {"format": 1, "diffusion": new.config.settings})
    asked = []
    for policy in (new, Policy(config, new.scales, new.device)):
        policy.model.schedule.register_forward_pre_hook(lambda _, given: asked.append(given[0].item()))
        policy.predict(random_observation(policy, 1), 8)
    assert asked == [92, 69, 46, 23, 99, 74, 49, 24]


def test_the_average_of_the_weights_moves_by_one_less_the_decay():
    average, latest = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
    expected = 0.9 * average.weight.item() + 0.1 * latest.weight.item()
    update_ema(average, latest, 0.9, 1000)
    assert average.weight.item() == pytest.approx(expected)


@pytest.mark.parametrize("settings", [Diffusion(), Diffusion(channels=[8, 16, 24], predicts="noise"), Fact()])
def test_a_sample_follows_from_the_seed_and_turn_whatever_the_batch(settings):
    policy, turns = denoiser(settings), np.array([0, 3, 3])
    seen = random_observation(policy, 3)
    together = policy.predict(seen, 8, turns)
    last = {key: values[2:] for key, values in seen.items()}
    np.testing.assert_allclose(policy.predict(last, 8, turns[2:])[0], together[2], atol=1e-5)
    assert np.abs(policy.predict(last, 8, turns[:1])[0] - together[2]).max() > 1e-5
    policy.sampling = Sampling(seed=1)
    assert np.abs(policy.predict(seen, 8, turns) - together).max() > 1e-5


def sensitivities(settings):
    """Whether the predicted actions, progress and frame have any gradient to the noisy and the executed actions."""
    policy = denoiser(settings)
    noisy, executed = (torch.randn(2, K, 3, requires_grad=True) for _ in range(2))
    level, hidden = torch.tensor([5, 50]), Outcome(torch.randn(2, 1), torch.randn(2, 3, 48, 48))
    actions, outcome = policy.model(
        policy.inputs(random_observation(policy, 2)), noisy, level, executed, hidden, level
    )
    gradients = [
        torch.autograd.grad(one.square().sum(), [noisy, executed], retain_graph=True, materialize_grads=True)
        for one in (actions, *outcome)
    ]
    return [tuple(bool(one.any()) for one in pair) for pair in gradients]


def test_the_noisy_action_cannot_see_the_executed_one_and_the_outcome_sees_only_that():
    assert sensitivities(Fact()) == [(True, False), (False, True), (False, True)]
    assert sensitivities(Fact(executed_action=False)) == [(True, False)] * 3


@pytest.mark.parametrize("imitate", [False, True])
def test_a_failed_episode_gives_no_action_loss_but_teaches_the_outcome(imitate):
    policy = denoiser(Fact())
    recipe = Recipe.model_validate(
        {"pretrain": {"batch_size": 3}, "failure_loss": {"imitate": imitate, "share": 1}}
    )

    def chunks(seed):
        actions = np.random.default_rng(seed).normal(size=(20, 3))
        return Chunks(random_observation(policy, 20, seed), actions, np.array([20]), K)

    objective = FactObjective(policy, chunks(0), recipe, Failed(chunks(1), np.arange(20) >= 5))
    outputs = {}
    for kind in "AVI":
        policy.model.out[kind].register_forward_hook(
            lambda _, __, out, kind=kind: outputs.update({kind: out})
        )
    loss, _ = objective.losses(policy.model, objective.load(objective.draw(np.random.default_rng(0))))
    actions, progress, frame = (
        one.flatten(1).any(dim=1).tolist()
        for one in torch.autograd.grad(loss, [outputs[kind] for kind in "AVI"])
    )
    assert actions == [True] * 3 + [imitate] * 3
    assert progress == frame == [True] * 6


def test_best_of_n_takes_the_candidate_of_most_predicted_progress():
    policy = denoiser(Fact())
    model, inputs, noise = policy.model, policy.inputs(random_observation(policy, 5)), torch.randn(5, 4, K, 3)
    each = torch.stack([model.predict(inputs, K, noise[:, [index]]) for index in range(4)])
    best = torch.stack([model.predict_outcome(inputs, one).progress[:, 0] for one in each]).argmax(dim=0)
    assert len(set(best.tolist())) > 1
    torch.testing.assert_close(model.predict(inputs, K, noise), each[best, range(5)])


def test_progress_is_t_over_t_and_lower_in_the_failing_part():
    np.testing.assert_allclose(progress_targets(np.array([4, 2]), 2, None, 10, 0.5), [0.5, 0.75, 1, 1, 1, 1])
    failing = np.array([0, 0, 0, 1, 1, 1, 1], bool)
    lowered = progress_targets(np.array([5, 2]), 2, failing, 10, 0.5)
    np.testing.assert_allclose(lowered, [0.2, 0.3, -0.2, -0.2, -0.2, -0.5, -0.5])


def test_failing_starts_at_the_first_hard_peak_or_after_the_last_progress():
    progress, gentle = np.array([1.0, 1, 1, 0, -1, 1]), np.zeros(6, bool)
    hard = np.array([0, 61, 0, 0, 70, 0]) > 60
    assert [
        failing_from(progress, *rest)
        for rest in [(gentle, True), (gentle, False), (hard, True), (hard, False)]
    ] == [None, 3, 1, 1]


def test_failures_never_come_from_test_episodes_and_variants_share_what_they_can():
    with pytest.raises(SpecError, match="overlap those of failures"):
        make_plan(resolve(tiny(methods=["fact"], failures={"first_seed": 1_000_001})))
    labels = {"none": {"failures": {"episodes": 0}}, "usual": {}, "best": {"sampling": {"candidates": 4}}}
    methods = [{"method": "fact", "label": label, "overrides": changes} for label, changes in labels.items()]
    none, usual, best = make_plan(resolve(tiny(methods=methods))).runs
    assert none.checkpoint_job == usual.jobs["draft"] != usual.checkpoint_job == best.checkpoint_job
    assert usual.last_job != best.last_job


def test_both_train_and_an_evaluation_repeats(tmp_path):
    raw = tiny(methods=["diffusion", "fact"], evaluation={"protocols": "completion", "episodes": 1})
    first = run_locally(raw, tmp_path / "first")
    outputs, fact = first.outputs(), first.plan.runs[1]
    failed = Dataset(outputs.folders[fact.jobs["failures"]] / "dataset")
    assert len(failed.lengths) == 2
    assert 0 < failed.column("next.failing").sum() <= 120

    stored = [{"method": run.method, "checkpoint": run.checkpoint_job} for run in first.plan.runs]
    again = run_locally(
        tiny(methods=stored, evaluation=raw["evaluation"], reuse=False), tmp_path / "again", [first.folder]
    )
    assert without_timings(again.outputs().rows) == without_timings(outputs.rows)
    forecasts = read_table(outputs.folders[fact.last_job] / "completion-0-forecasts.parquet")
    assert forecasts["step"].tolist() == list(range(0, 600, 8))
    assert outputs.rows[1]["frame_psnr_of_failures_db"] == pytest.approx(
        -10 * np.log10(forecasts["frame_mse"][:-1].mean())
    )
    with pytest.raises(SpecError, match="is of the method fact, not pac-act"):
        run_locally(tiny(methods=[stored[1] | {"method": "pac-act"}]), tmp_path / "no", [first.folder])


def test_with_no_failures_the_first_rounds_policy_and_curves_stand(tmp_path, monkeypatch):
    monkeypatch.setattr("pacact_engine.stages.failures._play", lambda *_: [])
    run = run_locally(tiny(methods=["fact"], evaluation={"episodes": 1, "protocols": "force"}), tmp_path)
    first, second = (run.outputs().folders[run.plan.runs[0].jobs[key]] for key in ("draft", "pretrain"))
    for name in ("policy/model.safetensors", "metrics.jsonl"):
        assert (second / name).read_bytes() == (first / name).read_bytes() != b""
