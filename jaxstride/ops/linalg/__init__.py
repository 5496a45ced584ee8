"""Products, norms and solvers."""
