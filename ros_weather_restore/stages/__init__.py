"""The steps that restore a frame, and the set of loaded networks behind them."""
