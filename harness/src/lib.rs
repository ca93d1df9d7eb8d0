//! An agent harness as a plain library: read it, audit it, create and repair it, and decide a guard
//! call. Nothing here needs the daemon or runs a user's program.
#![deny(clippy::disallowed_methods)]

pub mod audit;

pub mod contract;
mod features;
pub mod gate;
pub mod guard;
pub mod init;
pub mod layout;
pub mod repair;
