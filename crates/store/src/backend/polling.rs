//! For databases that tell no other process of a commit.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

/// Rung by the commits of this process.
#[derive(Clone, Default)]
pub(super) struct Bell(Arc<Notify>);

impl Bell {
    pub(super) fn ring(&self) {
        self.0.notify_one();
    }

    /// Wakes at each ring, and at least this often.
    pub(super) async fn relay(&self, wake: &Notify, interval: Duration) {
        loop {
            let _ = tokio::time::timeout(interval, self.0.notified()).await;
            wake.notify_one();
        }
    }
}
