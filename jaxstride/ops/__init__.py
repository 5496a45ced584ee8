"""The operations, with one package for each family."""
