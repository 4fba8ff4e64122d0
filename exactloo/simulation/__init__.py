"""Monte Carlo: draw samples and refit. It shares only definitions with the engines, so it can check them."""
