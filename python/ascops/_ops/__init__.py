"""The array API, one module for each operator family."""
