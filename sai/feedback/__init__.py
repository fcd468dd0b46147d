"""What the owner says, and how it becomes ground truth and proposals."""
