"""Cases, references and the accuracy rule, for smoke, tests and benchmarks. Needs no torch."""
