"""The manual, as pages of the dashboard.

`content/` links to the repository's README, changelog and docs, so a checkout serves them as they are, and a wheel
holds copies of them.
"""
