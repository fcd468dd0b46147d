"""Rewriting a prompt from its failures, with the `gepa` library."""
