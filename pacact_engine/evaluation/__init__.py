"""Measuring a policy: the test protocols, checkpoint selection and latency."""
