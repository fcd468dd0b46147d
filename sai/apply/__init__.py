"""The one way to a new release: change, evals, the owner's approval."""
