"""What tests and benchmarks share: real servers on loopback, and simulated nightly imports."""
