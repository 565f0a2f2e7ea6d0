"""Real faults at every step of a run. `make test-faults` runs them."""
