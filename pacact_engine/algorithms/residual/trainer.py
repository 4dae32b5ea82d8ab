"""Training a correction. The base's chunk is computed once, as it is played, and kept with the observation."""

from pacact_engine.algorithms.plus.trainer import PacActPlus
from pacact_engine.core.features import BASE_ACTIONS, Observation
from pacact_engine.policies.policy import Policy


class Residual(PacActPlus):
    """PAC-ACT+, with a correction in the place of ACT."""

    def new_policy(self) -> Policy:
        return self.training.start.with_correction(self.shared.chunk_steps)

    def start_speed(self) -> float:
        """Do not start by playing past the chunk's end, which magnifies a base's jitter."""
        return min(super().start_speed(), self.policy.config.network.chunk_size / self.shared.chunk_steps)

    def extra_inputs(self, observation: Observation) -> Observation:
        policy = self.policy
        noise = None
        if policy.info.samples:
            shape = self.shared.environments, *policy.noise_shape
            noise = policy.tensor(self.playing_rng.normal(size=shape))
        chunk = policy.model.base_chunk(policy.inputs(observation), noise)
        return {BASE_ACTIONS: policy.physical(chunk, observation)}
