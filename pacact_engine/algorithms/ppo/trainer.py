"""PAC-ACT and PAC-ACT+ as trainers: how each builds its actor and critic, and where it starts."""

from torch import nn

from pacact_engine.algorithms.optimiser import Optimiser
from pacact_engine.algorithms.ppo.exploration import starting_sigma
from pacact_engine.algorithms.ppo.networks import Actor, Critic, StateCritic
from pacact_engine.algorithms.ppo.settings import Plus, Posttrain
from pacact_engine.algorithms.ppo.update import ChunkPPO
from pacact_engine.algorithms.speedup.settings import Pace
from pacact_engine.algorithms.speedup.trainer import choose_speed
from pacact_engine.algorithms.training import Iteration, Trainer, Training
from pacact_engine.evaluation.selection import SimulatorSelector

_OUTPUT_LAYER = ("model.action_head.", "model.decoder.norm.")


class _Counter:
    """The iterations so far, as a part of the saved state."""

    value = 0

    def state_dict(self) -> dict[str, int]:
        return {"value": self.value}

    def load_state_dict(self, saved: dict[str, int]) -> None:
        self.value = saved["value"]


class PacAct(Trainer):
    """The paper's algorithm: a Gaussian around ACT's chunk, and a critic that is a copy of its encoders."""

    rate_settings = "posttrain.actor_learning_rate or posttrain.critic_learning_rate"
    loss_metric = "ppo/kl"

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.settings = settings = self._own_settings()
        self.budget = settings.steps
        self.validations = settings.validations
        self.collector = training.collector(settings.environments, settings.horizon, settings.patience)
        actor = self._actor()
        self.policy = actor.policy
        self.ppo = ChunkPPO(actor, self._actor_optimiser(actor), self._critic_optimiser(), settings)
        self._iterations = _Counter()
        self.parts = {
            "actor": self.ppo.actor_optimiser,
            "critic": self.ppo.critic_optimiser,
            "environments": self.collector,
            "iterations": self._iterations,
        }
        device = self.policy.device.type.upper()
        training.context.log(f"Training in {settings.environments} environments, on the {device}")

    def _own_settings(self) -> Posttrain:
        return self.training.recipe.of(Posttrain)

    def _actor(self) -> Actor:
        policy = self.training.start.trainable_copy(self.settings.chunk_steps)
        sigma = starting_sigma(policy, self.settings, self.training.task.position_axes)
        return Actor(policy, sigma, None, self.settings.actor_samples_latent)

    def _optimiser(
        self, module: nn.Module, rate: float, rate_factors: dict[str, float] | None = None
    ) -> Optimiser:
        return Optimiser(module, rate, self.settings.max_grad_norm, rate_factors=rate_factors)

    def _actor_optimiser(self, actor: Actor) -> Optimiser:
        factors = dict.fromkeys(_OUTPUT_LAYER, self.settings.head_rate_factor)
        return self._optimiser(actor, self.settings.actor_learning_rate, factors)

    def _critic_optimiser(self) -> Optimiser:
        critic = Critic(self.training.start, self.settings.critic_keeps_decoder)
        return self._optimiser(critic, self.settings.critic_learning_rate)

    def _actor_rate_share(self, done: int) -> float:
        if self._iterations.value < self.settings.critic_warmup:
            return 0.0
        return 1 - done / self.budget if self.settings.schedule == "linear" else 1.0

    def iterate(self, done: int) -> Iteration:
        rollout = self.ppo.collect(self.collector, self.settings.rollout_chunks)
        metrics = self.ppo.update(
            rollout, self.training.rng, self._actor_rate_share(done), self.training.context.tick
        )
        self._iterations.value += 1
        return Iteration(rollout.experience.steps, rollout.experience.metrics | metrics)


class PacActPlus(PacAct):
    """Starts at a faster playback speed, which it goes on learning, and may have a critic on the true state."""

    @property
    def _plus(self) -> Plus:
        return self.training.recipe.of(Plus)

    def _own_settings(self) -> Posttrain:
        return self._plus.shortened(super()._own_settings())

    def _actor(self) -> Actor:
        policy = self.training.start.trainable_copy(self.settings.chunk_steps, paced=True)
        sigma = self._plus.noise_factor * starting_sigma(
            policy, self.settings, self.training.task.position_axes
        )
        speed_sigma = self._plus.pace_sigma if self._plus.learned_pace else None
        return Actor(policy, sigma, speed_sigma, self.settings.actor_samples_latent)

    def _actor_optimiser(self, actor: Actor) -> Optimiser:
        rate = self._plus.actor_rate_factor * self.settings.actor_learning_rate
        factors = dict.fromkeys(_OUTPUT_LAYER, self.settings.head_rate_factor)
        if self._plus.learned_pace:
            factors["model.pace_head."] = self._plus.pace_learning_rate / rate
        return self._optimiser(actor, rate, factors)

    def _critic_optimiser(self) -> Optimiser:
        if not self._plus.state_critic:
            return super()._critic_optimiser()
        critic = StateCritic(self.collector.state_size).to(self.policy.device)
        return self._optimiser(critic, self._plus.critic_learning_rate)

    def begin(self, selector: SimulatorSelector) -> None:
        if self.training.start.config.paced:
            super().begin(selector)
        else:
            choose_speed(selector, self.training.recipe.of(Pace).speeds, with_margin=True)
