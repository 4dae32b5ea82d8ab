"""openpi's WebSocket protocol, as a client and as a server."""

from pacact_engine.spec.descriptors import MethodInfo

REMOTE = MethodInfo(
    title="Remote policy", summary="Tests whatever a policy server runs, such as pi0.5.", policy=None
)
