"""Files as people save them, the limits, the parsers under fuzzing, and leaks."""
