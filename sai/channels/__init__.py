"""Slack, Signal and the web page: thin views of the same functions."""
