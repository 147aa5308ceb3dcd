"""From a bare project to a config that works, and the checks that it goes on working."""
