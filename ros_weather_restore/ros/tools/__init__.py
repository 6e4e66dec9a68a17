"""Programs around the node: the player, the demo and test rigs. Not flown."""
