"""Test hosts, a mirror on loopback, and the libraries to serve from it. docs/testing.md gives the overview."""
