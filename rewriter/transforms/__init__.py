"""The strategies and repairs, their registry, and the SPECs that name them."""
