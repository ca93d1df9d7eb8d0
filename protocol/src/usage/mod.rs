//! Token counts and their cost.
