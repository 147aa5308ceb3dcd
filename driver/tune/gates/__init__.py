"""The checks that a finalist must pass, beside its error and its speed. Only what the original lacks counts."""
