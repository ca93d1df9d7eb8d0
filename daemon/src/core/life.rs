//! Whether the daemon is at work, and whether it has been asked to go.

use lab_protocol::{Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

#[derive(Default)]
pub struct Life {
    /// Cancelled to interrupt all running work. Background threads end when they see it.
    pub stopping: CancellationToken,
    /// Closed once the daemon is asked to go.
    work: TaskTracker,
}

impl Life {
    /// Keeps the daemon from exiting until the token is dropped.
    pub fn begin_work(&self) -> Result<TaskTrackerToken> {
        let token = self.work.token();
        if self.stopping.is_cancelled() {
            return Err(
                Error::new(ErrorKind::Stopping, "the daemon is shutting down").hint("try again"),
            );
        }
        Ok(token)
    }

    pub fn stop(&self, when_idle: bool) {
        self.work.close();
        if !when_idle {
            self.stopping.cancel();
        }
    }

    /// Resolves once the daemon was asked to go and no work is left.
    pub async fn ended(&self) {
        self.work.wait().await;
        self.stopping.cancel();
        self.work.wait().await;
    }
}
