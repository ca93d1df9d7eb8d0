//! JSON-RPC: the endpoint, the framing, and the table of methods.

mod connection;
mod methods;
mod replay;
mod request;
mod server;

use lab_protocol::daemon::{Backup, Echo, GetStatus, Ping, Restore, Status, Stop};
pub use methods::Methods;
pub use request::Request;
pub use server::Server;

use crate::{Daemon, bench, ledger, selftest, study, tasks, usage};

fn register(methods: &mut Methods) {
    methods.add_instant(|_, Ping {}| "pong".to_owned());
    methods.add_instant(|_, Echo { text }| text);
    methods.add_instant(|daemon, GetStatus {}| status(daemon));
    methods.add_instant(|daemon, Stop { when_idle }| {
        daemon.life.stop(when_idle);
        status(daemon)
    });
    methods.add(|request, Backup { file }| request.daemon.store.backup(&request.context.path(file)?));
    methods.add(|request, Restore { file }| {
        let restored = request.daemon.store.restore(&request.context.path(file)?)?;
        // What this process holds in memory describes the old database, so the next call gets a new one.
        request.daemon.life.stop(false);
        Ok(restored)
    });
    selftest::register(methods);
    ledger::register(methods);
    usage::register(methods);
    tasks::register(methods);
    bench::register(methods);
    study::register(methods);
}

pub fn status(daemon: &Daemon) -> Status {
    Status {
        pid: std::process::id(),
        endpoint: daemon.home.endpoint(),
        version: lab_protocol::VERSION.to_owned(),
        home: daemon.home.path().to_owned(),
        log: daemon.home.log(),
    }
}
