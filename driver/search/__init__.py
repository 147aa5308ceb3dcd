"""The searches. Each is a function over an evaluator, and starts no process itself."""
