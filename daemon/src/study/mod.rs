//! Review studies.

pub mod workspace;

use crate::rpc::Methods;

pub fn register(_methods: &mut Methods) {}
