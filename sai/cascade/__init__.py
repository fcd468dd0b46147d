"""The tiers that answer or abstain, cheapest first."""
