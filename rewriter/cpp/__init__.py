"""The front end for C++: libclang reads a unit, and each loop gets the same `Shape` as a loop in C."""
