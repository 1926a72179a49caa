"""The fuzzers. `make fuzz` runs them."""
