//! Keeps a service that is stopping up for the clients that fetch the results of its last jobs.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

/// How long after a job's end, or the last bytes of a file, a further request may come.
const PAUSE: Duration = Duration::from_secs(3);
const MAX_WAIT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Fetches(Mutex<Option<Instant>>);

impl Fetches {
    pub fn expect(&self) {
        *self.0.lock().unwrap() = Some(Instant::now() + PAUSE);
    }

    /// Waits until none is expected.
    pub async fn settle(&self) {
        let next = || self.0.lock().unwrap().take();
        let settled = async {
            while let Some(time) = next() {
                sleep_until(time).await;
            }
        };
        timeout(MAX_WAIT, settled).await.ok();
    }
}
