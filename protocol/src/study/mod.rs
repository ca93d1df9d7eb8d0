//! Review studies.
