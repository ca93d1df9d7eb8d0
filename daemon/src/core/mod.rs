//! What every job stands on. It knows of none.

pub mod config;
pub mod dates;
pub mod git;
mod life;
pub mod process;
pub mod project;
mod replay;
mod request;
pub mod scratch;
pub mod store;

use lab_protocol::{Context, Home, Result};
pub use life::Life;
pub use replay::Key;
pub use request::Request;

pub struct Core {
    pub home: Home,
    pub store: store::Store,
    pub scratch: scratch::Scratch,
    pub life: Life,
    /// The daemon's own, taken once at its start. Its variables serve a caller that sends none.
    pub own: Context,
}

impl Core {
    pub fn open(home: Home, own: Context) -> Result<Self> {
        let (store, scratch) = (
            store::Store::open(&home.database())?,
            scratch::Scratch::of(&home, &own),
        );
        Ok(Self {
            home,
            store,
            scratch,
            life: Life::default(),
            own,
        })
    }
}
