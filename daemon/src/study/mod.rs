//! Review studies.

use crate::rpc::Methods;

pub fn register(_methods: &mut Methods) {}
