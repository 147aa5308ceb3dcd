"""The main job, from the profile to the result."""
