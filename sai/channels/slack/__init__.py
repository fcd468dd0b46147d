"""Slack: the owner teaches and approves in a channel, and talks to the assistant directly."""
