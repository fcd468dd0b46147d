"""Effects, the gate that carries them out, and budgets."""
