"""One person's memory in four layers: core blocks, history, facts and a rolling summary."""
