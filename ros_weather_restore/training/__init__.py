"""Training and fine-tuning. Never imported in flight."""
