//! Makes one request of many, and says when there are too many.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tokio::sync::{Semaphore, mpsc, oneshot};

use super::Rejection;

const MAX_WAITING: usize = 10_000;
/// How many seconds' worth may come at once.
const BURST_SECONDS: f64 = 10.0;

type Job<In, Out> = (In, oneshot::Sender<Result<Out, Rejection>>);

/// Whatever arrives while the work is busy goes into its next batch.
pub(super) struct Batcher<In, Out>(mpsc::Sender<Job<In, Out>>);

/// A token bucket.
pub(super) struct Rate {
    per_second: f64,
    state: Mutex<(f64, Instant)>,
}

impl<In: Send + 'static, Out: Send + 'static> Batcher<In, Out> {
    pub(super) fn new<Work>(
        size: usize,
        at_once: usize,
        work: impl Fn(Vec<In>) -> Work + Send + 'static,
    ) -> Self
    where
        Work: Future<Output = Result<Vec<Out>, Rejection>> + Send + 'static,
    {
        let ((sender, mut jobs), turns) =
            (mpsc::channel::<Job<In, Out>>(MAX_WAITING), Arc::new(Semaphore::new(at_once)));
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while let Ok(turn) = turns.clone().acquire_owned().await
                && jobs.recv_many(&mut batch, size).await > 0
            {
                let (inputs, askers): (Vec<_>, Vec<_>) =
                    batch.drain(..).filter(|(_, asker)| !asker.is_closed()).unzip();
                let work = work(inputs);
                tokio::spawn(async move {
                    let mut outcome = work.await.map(Vec::into_iter);
                    drop(turn);
                    for asker in askers {
                        let own = outcome
                            .as_mut()
                            .map_err(|rejection| rejection.clone())
                            .map(Iterator::next)
                            .transpose();
                        own.map(|own| asker.send(own));
                    }
                });
            }
        });
        Self(sender)
    }

    pub(super) async fn ask(&self, input: In) -> Result<Out, Rejection> {
        let busy =
            || Rejection::TooMany(format!("the server passes its limit of {MAX_WAITING} waiting requests"));
        let (asker, answer) = oneshot::channel();
        self.0.try_send((input, asker)).map_err(|_| busy())?;
        answer.await.map_err(|_| busy())?
    }
}

impl Rate {
    pub(super) fn new(per_second: u32) -> Self {
        let per_second = f64::from(per_second);
        Self { per_second, state: Mutex::new((per_second * BURST_SECONDS, Instant::now())) }
    }

    pub(super) fn take(&self) -> Result<(), Rejection> {
        let (left, since) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let earned = std::mem::replace(since, Instant::now()).elapsed().as_secs_f64() * self.per_second;
        *left = (*left + earned).min(self.per_second * BURST_SECONDS);
        if *left < 1.0 {
            return Err(Rejection::TooMany(format!(
                "requests pass the limit of {} a second",
                self.per_second
            )));
        }
        *left -= 1.0;
        Ok(())
    }
}
