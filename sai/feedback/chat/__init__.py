"""The one conversation with the owner, which every channel is a view of."""
