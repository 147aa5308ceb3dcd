"""The jobs that run, time, count and check a program on one host."""
