"""What an agent can do. A tool is one typed function."""
