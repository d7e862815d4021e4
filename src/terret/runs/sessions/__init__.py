"""Chat sessions: a conversation that outlives its sandbox. Each live stretch of one goes the way of a run."""
