"""Monte Carlo draws and the distribution that they form."""
