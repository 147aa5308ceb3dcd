"""Facts about a loop: its effects, its bookkeeping, its count, and the places that it reads and writes."""
