//! What an experimental condition forbids.

use serde::{Deserialize, Serialize};

use super::{Classes, Landmark};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    pub task: String,
    pub hides_reference: bool,
    pub hides_runs: bool,
    pub landmarks: Vec<Landmark>,
}

impl Rules {
    /// What to tell the agent, if a call of these classes is forbidden.
    pub fn objection(&self, classes: Classes) -> Option<String> {
        let task = &self.task;
        if classes.has(Classes::OFF_LIMITS) {
            Some(format!("Task {task} is an experiment, and this is not part of its workspace."))
        } else if self.hides_reference && classes.has(Classes::REFERENCE | Classes::LAB_SEARCH) {
            Some(format!(
                "Task {task} is done without the API inventory, documentation or the web. Use what you know."
            ))
        } else if self.hides_runs && classes.has(Classes::RUN) {
            Some(format!(
                "Task {task} is done without seeing it run. Use `lab build {task}`; a person may say what they saw."
            ))
        } else {
            None
        }
    }
}
