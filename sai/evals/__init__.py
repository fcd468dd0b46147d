"""The five datasets, the eval gate and backtests."""
