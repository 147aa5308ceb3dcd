"""How far a variant's output is from the original's: a reader turns each into numbers, and a metric compares them."""
