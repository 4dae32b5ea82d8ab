"""Residual learning: PAC-ACT+'s PPO trains a correction to the chunks of a frozen policy."""

from dataclasses import replace

from pacact_engine.algorithms.plus import PLUS_PPO
from pacact_engine.spec.descriptors import MethodInfo


def residual_method(name: str, policy: str | None, title: str, colour: str = "") -> MethodInfo:
    """Return the method that corrects a kind of policy. `name` is the method's own, and `title` the policy's.

    With a `policy` of None, it corrects whatever a policy server runs.
    """
    algorithm = replace(PLUS_PPO, name=name, trainer=f"{__name__}.trainer:Residual", trains_correction=True)
    if policy is None:
        # A spec cannot name both a server and a checkpoint, so there is no Extend.
        algorithm = replace(algorithm, trainer=f"{__name__}.remote:RemoteResidual", extension=None)
    return MethodInfo(
        title=f"Residual on {title}",
        summary=f"Freezes {title}, and learns a correction to its chunks from reward.",
        policy=policy,
        algorithms=(algorithm,),
        colour=colour,
    )


RESIDUAL = residual_method("residual", "diffusion", "Diffusion Policy", "#882255")
RESIDUAL_FACT = residual_method("residual-fact", "fact", "FACT", "#999933")
RESIDUAL_REMOTE = residual_method("residual-remote", None, "a remote policy", "#44aa99")
