//! What an experimental condition forbids.

use serde::{Deserialize, Serialize};

use super::{Activity, Classes, Marker, Step, StepKind};

/// What the hook of one open task denies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restrictions {
    pub task: String,
    pub hides_reference: bool,
    pub hides_runs: bool,
    #[serde(rename = "landmarks")]
    pub markers: Vec<Marker>,
}

impl Restrictions {
    /// What to tell the agent, if its call is forbidden.
    pub fn objection(&self, call: &Activity) -> Option<String> {
        let (task, classes) = (&self.task, call.classes);
        if classes.has(Classes::OFF_LIMITS) {
            Some(format!(
                "Task {task} is an experiment, and this is not part of its workspace."
            ))
        } else if self.hides_reference && classes.has(Classes::REFERENCE | Classes::LAB_SEARCH) {
            Some(format!(
                "Task {task} is done without the API inventory, documentation or the web. Use what you know."
            ))
        } else if self.hides_runs && classes.has(Classes::RUN) {
            Some(format!(
                "Task {task} is done without seeing it run. Use `lab build {task}`; a person may say what they saw."
            ))
        } else if (self.hides_reference || self.hides_runs) && self.starts_another_task(&call.steps)
        {
            Some(format!(
                "Task {task} is open under a condition, so no other can start here until it ends."
            ))
        } else {
            None
        }
    }

    /// The builds and runs of that other task would show what this one hides.
    fn starts_another_task(&self, steps: &[Step]) -> bool {
        let is_own = |step: &Step| {
            step.task
                .as_ref()
                .is_some_and(|task| task.eq_ignore_ascii_case(&self.task))
        };
        let mut while_open = steps
            .iter()
            .take_while(|step| step.kind != StepKind::Close || !is_own(step));
        while_open.any(|step| step.kind == StepKind::Open && !is_own(step))
    }
}
