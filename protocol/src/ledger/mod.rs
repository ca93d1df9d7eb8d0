//! The ledger of checkpoints.
