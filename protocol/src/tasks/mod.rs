//! Tasks: builds, runs, causes and results.
