//! JSON-RPC: the endpoint, the framing, and the table of methods.

mod connection;
mod methods;
mod server;

pub use methods::Methods;
pub use server::Server;
