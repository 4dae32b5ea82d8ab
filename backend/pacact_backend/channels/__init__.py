"""Channels: the Slack, e-mail and webhook addresses to which notices are sent on."""
