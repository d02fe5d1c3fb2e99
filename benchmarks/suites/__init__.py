"""One module a suite. Each has `CASES`, and a `run` that yields its tables."""
