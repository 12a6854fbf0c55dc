"""Sun, Lu and Hong (ICML 2020): the figures, the claims page and the theory."""
