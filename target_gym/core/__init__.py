"""What every task shares: the env base, parameters, batching, rollouts and fast maths."""
