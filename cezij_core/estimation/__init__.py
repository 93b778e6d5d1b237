"""Monte Carlo EM, the penalty path and the vote."""
