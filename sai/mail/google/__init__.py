"""Reaching Google: sign-in, tokens, the REST client and the MCP servers."""
