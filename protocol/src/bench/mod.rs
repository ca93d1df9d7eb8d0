//! Benchmarks of agents under conditions.
