"""PAC-ACT as a trainer: its actor, its critic and their rates."""

from torch import nn

from pacact_engine.algorithms.optimiser import Optimiser
from pacact_engine.algorithms.ppo.exploration import starting_sigma
from pacact_engine.algorithms.ppo.networks import Actor, Critic
from pacact_engine.algorithms.ppo.settings import Posttrain
from pacact_engine.algorithms.ppo.update import ChunkPPO
from pacact_engine.algorithms.training import Iteration, Trainer, Training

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
        self.settings = settings = training.recipe.of(Posttrain)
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

    def _actor(self) -> Actor:
        policy = self.training.start.trainable_copy(self.settings.chunk_steps)
        sigma = starting_sigma(policy, self.settings, self.training.task.position_axes)
        return Actor(policy, sigma, self.settings.actor_samples_latent)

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
