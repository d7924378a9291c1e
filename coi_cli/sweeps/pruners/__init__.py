"""The pruners. Each decides exactly as Optuna's does, for many replays at once."""
