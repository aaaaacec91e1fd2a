//! The harness, the fakes, the end-to-end stories and the benchmarks.
