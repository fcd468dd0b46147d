"""Reading Gmail, over REST or MCP."""
