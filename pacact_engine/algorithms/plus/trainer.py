"""PAC-ACT+'s iterations. The simulator plays one rollout while the networks learn from those before it."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np
import torch

from pacact_engine.algorithms.augmentation import augment
from pacact_engine.algorithms.collector import Experience
from pacact_engine.algorithms.plus.actor import Actor
from pacact_engine.algorithms.plus.critics import Critics
from pacact_engine.algorithms.plus.noise import ChunkNoise
from pacact_engine.algorithms.plus.replay import Replay
from pacact_engine.algorithms.plus.settings import PROGRESS, Plus
from pacact_engine.algorithms.plus.update import ActorUpdate
from pacact_engine.algorithms.ppo.exploration import starting_sigma
from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.algorithms.training import Iteration, Trainer, Training
from pacact_engine.core.features import TRUE_STATE, Array, Observation
from pacact_engine.core.hardware import thread_count
from pacact_engine.evaluation.selection import SimulatorSelector
from pacact_engine.policies.playback import top_speed
from pacact_engine.policies.policy import Policy

_CRITICS_STATE = "critics.state"
_REPLAY_ITERATIONS = 16
_REPLAY_BYTES = 256e6
_RATE_WARMUP_ITERATIONS = 8
_LEAST_WARMUP_SHARE = 0.025
_FIRST_FITS = 4
_LEAST_CRITIC_RATE_SHARE = 0.15


class _Rollout(NamedTuple):
    """One iteration's play. The arrays have a row for each decision."""

    experience: Experience
    actions: Array
    """The chunks, as the critics are told them."""
    extra_inputs: Observation


class PacActPlus(Trainer):
    """The policy that plays is always one iteration behind the one that learns, on any number of cores.

    The two share nothing while they run, and each has its own generator, so a run repeats and resumes exactly.
    To train another network in the same way, override `new_policy`, `start_speed` and `extra_inputs`.
    """

    rate_settings = "posttrain.actor_learning_rate or plus.critic_learning_rate"
    loss_metric = "ppo/kl"

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.shared = shared = training.recipe.of(Posttrain)
        self._plus = plus = training.recipe.of(Plus)
        self.budget = plus.steps(shared)
        self.validations = shared.validations
        self._iterations = 0
        self.playing_rng = np.random.default_rng(training.rng.integers(2**63))
        self._stall_steps = plus.stall_steps if PROGRESS in training.task.signal_names else 0
        self.collector = training.collector(
            shared.environments,
            shared.horizon,
            shared.patience,
            stall_steps=self._stall_steps,
            augmented=False,
            rng=self.playing_rng,
        )

        predicts_state = plus.state_critic and plus.state_loss and training.start.config.cameras
        self.actor = Actor(self.new_policy(), self.collector.state_size if predicts_state else 0)
        self.policy = self.actor.policy
        self.policy.model.pace_head.requires_grad_(plus.learned_pace)
        self._player = Actor(self.policy.trainable_copy(), 0)
        self._start = None if plus.state_critic else Actor(self.policy.trainable_copy(), 0)

        self.noise = self._chunk_noise()
        state_size = self.collector.state_size if plus.state_critic else self.policy.config.network.dim_model
        no_actions = self.policy.tensor(np.zeros((shared.chunk_steps, self.policy.config.action_size)))
        action_size = len(self.noise.features(no_actions))
        self.critics = Critics(state_size, action_size, shared, plus, self.policy.device)
        self.update = ActorUpdate(self.actor, self.noise, self.critics, shared, plus)
        self._observations = Replay(self._replay_capacity())
        self._learner = ThreadPoolExecutor(1) if thread_count() > 1 else None
        self.parts = {
            "actor": self.update.optimiser,
            "critics": self.critics,
            "observations": self._observations,
            "environments": self.collector,
            "own": self,
        }
        device = self.policy.device.type.upper()
        training.context.log(f"Training in {shared.environments} environments, on the {device}")

    def new_policy(self) -> Policy:
        """Return the policy to train, which at first acts as the start does."""
        return self.training.start.trainable_copy(self.shared.chunk_steps, paced=True)

    def start_speed(self) -> float:
        """Return the playback speed at which a start that has none begins to train."""
        limit = top_speed(self.policy.config.network.chunk_size, self.shared.chunk_steps)
        return min(self._plus.start_speed, limit)

    def extra_inputs(self, observation: Observation) -> Observation:
        """Return what the policy sees beside the environments' observations. Draw only from `playing_rng`.

        It is called once for each decision, as that is played, and updates see what it returned.
        """
        return {}

    def _chunk_noise(self) -> ChunkNoise:
        steps = self.shared.chunk_steps
        normalised = starting_sigma(self.policy, self.shared, self.training.task.position_axes)
        sigma = self._plus.noise_factor * normalised[-1] * self.policy.action_scale(steps).std[-1]
        limits: Sequence[Any] | None = self.collector.action_bounds() or self.training.task.action_limits
        if not limits and (own := self.policy.config.limits) and own.actions:
            limits = own.actions.low, own.actions.high
        return ChunkNoise(self.policy, sigma, self._plus.noise_ramps, self._plus.motion_noise, limits)

    def _replay_capacity(self) -> int:
        rollout = self.shared.environments * self.shared.rollout_chunks
        row_bytes = sum(int(np.prod(shape)) for shape in self.policy.config.inputs.values())
        return int(np.clip(_REPLAY_BYTES / row_bytes, rollout, _REPLAY_ITERATIONS * rollout))

    def begin(self, selector: SimulatorSelector) -> None:
        selector.validate_start(self.training.start)
        if not self.training.start.config.paced:
            self.policy.model.pace_head.fix(self.start_speed())

    @torch.no_grad()
    def _play(self, noise_size: float) -> _Rollout:
        played, extras = [], []

        def choose(observation: Observation) -> Array:
            extras.append(self.extra_inputs(observation))
            chunk, log_speed, _ = self._player(observation | extras[-1])
            draws = self.update.draw(self.playing_rng, len(chunk))
            played.append(self.update.noisy(chunk, log_speed, draws, noise_size))
            self.training.context.tick()
            return self.policy.physical(played[-1], observation)

        experience = self.collector.collect(choose, self.shared.rollout_chunks)
        actions = self.noise.features(torch.cat(played)).cpu().numpy()
        extra_inputs = {key: np.concatenate([batch[key] for batch in extras]) for key in extras[0]}
        return _Rollout(experience, actions, extra_inputs)

    @torch.no_grad()
    def _critics_states(self, experience: Experience) -> Array:
        """Return what the critics see of each of a rollout's observations."""
        if self._start is None:
            return experience.observations[TRUE_STATE]
        count = len(next(iter(experience.observations.values())))
        batches = np.array_split(np.arange(count), max(1, count // self.shared.minibatch))
        summaries = [self._start.summary(experience.observations_at(rows)) for rows in batches]
        return torch.cat(summaries).cpu().numpy()

    def _remember(self, rollout: _Rollout) -> None:
        experience, actions, extra_inputs = rollout
        outcomes = experience.outcomes
        states = self._critics_states(experience)
        self.critics.add(states[: len(actions)], actions, states[experience.next_index.ravel()], outcomes)
        # After a missed milestone, the critics would send the tool back. The actor cannot see that it was missed,
        # and would learn to hesitate wherever the view is the same. So it does not learn from stalled chunks.
        stalled = (outcomes.terminal & ~outcomes.success).ravel() & bool(self._stall_steps)
        rows = np.flatnonzero(~stalled | stalled.all())
        beside = {key: values[rows] for key, values in (extra_inputs | {_CRITICS_STATE: states}).items()}
        self._observations.add(experience.observations_at(rows) | beside)

    def _batch(self) -> tuple[Observation, Array]:
        rng = self.training.rng
        rows = self._observations.sample(rng, self.shared.minibatch)
        states = rows.pop(_CRITICS_STATE)
        return augment(rows, self.training.recipe.augment, int(rng.integers(2**63))), states

    def _warmup_iterations(self) -> int:
        shared = self.shared
        rollout_steps = shared.environments * shared.rollout_chunks * shared.chunk_steps
        return max(shared.critic_warmup, math.ceil(_LEAST_WARMUP_SHARE * self.budget / rollout_steps))

    def _learn(self, share_done: float, noise_size: float) -> dict[str, float]:
        shared, rng = self.shared, self.training.rng
        earlier_updates = self._iterations - self._warmup_iterations()
        if earlier_updates < 0:
            return {}
        rate_share = 1 - share_done if shared.schedule == "linear" else 1.0
        if not earlier_updates:
            self.critics.whiten()
            for _ in range(_FIRST_FITS):
                self.critics.fit(rng, 1.0)
        metrics = self.critics.fit(rng, max(rate_share, _LEAST_CRITIC_RATE_SHARE))

        samples = shared.epochs * shared.environments * shared.rollout_chunks
        batches = [self._batch() for _ in range(max(1, round(samples / shared.minibatch)))]
        rate_share *= min(1.0, (earlier_updates + 1) / _RATE_WARMUP_ITERATIONS)
        return metrics | self.update.run(batches, rng, noise_size, rate_share)

    def iterate(self, done: int) -> Iteration:
        share_done = done / self.budget
        noise_size = 1 + (self._plus.final_noise - 1) * share_done
        self._player.model.load_state_dict(self.policy.model.state_dict())
        if self._learner:
            # The simulator stays on this thread, which an OpenGL context may be bound to.
            learning = self._learner.submit(self._learn, share_done, noise_size)
            try:
                rollout = self._play(noise_size)
            finally:
                while wait([learning], timeout=1).not_done:
                    self.training.context.tick()
            metrics = learning.result()
        else:
            rollout = self._play(noise_size)
            metrics = self._learn(share_done, noise_size)
        self._remember(rollout)
        self._iterations += 1
        return Iteration(rollout.experience.steps, rollout.experience.metrics | metrics)

    def state_dict(self) -> dict[str, Any]:
        """Return what no other part holds."""
        return {"iterations": self._iterations, "playing_rng": self.playing_rng.bit_generator.state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a saved state."""
        self._iterations = saved["iterations"]
        self.playing_rng.bit_generator.state = saved["playing_rng"]
