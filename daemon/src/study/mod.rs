//! Review studies. A run is a plain folder that can move between machines; a study's key, clock and
//! answers are facts in the database.

mod analysis;
mod artifacts;
mod audit;
mod evidence;
mod facts;
mod gates;
mod guide;
mod import;
mod json;
mod packets;
mod reviews;
mod run;
mod sql;
mod task;

use crate::rpc::Methods;

pub fn register(methods: &mut Methods) {
    methods.add(task::prepare);
    methods.add(task::rubric);
    methods.add(import::freeze);
    methods.add(import::import_run);
    methods.add(artifacts::register);
    methods.add(audit::claims);
    methods.add(audit::record);
    methods.add(gates::evaluate);
    methods.add(packets::build);
    methods.add(packets::page);
    methods.add(reviews::start);
    methods.add(reviews::open_file);
    methods.add(reviews::finish);
    methods.add(reviews::score);
    methods.add(reviews::status);
    methods.add(reviews::open_key);
    methods.add(analysis::analyze);
}
