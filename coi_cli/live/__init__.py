"""Run a rule in a training job, with the same rule code as replay."""
