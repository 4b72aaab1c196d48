//! Running futures of any type under one strategy.

use std::{fmt, sync::Arc};

use futures::future::BoxFuture;

use super::{attempt::Attempt, handle::Pipeline, journal::Stats};
use crate::{AsyncConcurrencyStrategy, Cell, Deferred, Graph, Value, strategy::MapInput, sync::Mutex};

/// Runs futures of any type under one strategy. The strategy sees only the tag of each, so nothing else needs to be
/// `Clone`.
///
/// The queue lives as long as a clone of it, its `stats` cell or an unsettled call does. Each piece of work runs at
/// most once, so there are no retries, and the strategy cannot have a [`Batch`](crate::strategy::Batch).
///
/// ```
/// use seltzer::{EventLoop, Graph, strategy::QueuePerGroup};
///
/// let main = EventLoop::new();
/// let files = Graph::on(&main).task_queue(QueuePerGroup::new(|path: &&str| *path));
/// let length = files.run("a.txt", |_| async { Ok::<_, std::io::Error>(4) });
/// let name = files.run("a.txt", |_| async { "A.TXT".parse::<String>() });
/// assert_eq!((main.block_on(length).unwrap(), main.block_on(name).unwrap()), (4, "A.TXT".into()));
/// ```
pub struct TaskQueue<T>(Pipeline<Tagged<T>, (), ()>);

type Work = Box<dyn FnOnce(Attempt) -> BoxFuture<'static, Result<(), ()>> + Send>;

#[derive(Clone)]
struct Tagged<T> {
    tag: T,
    work: Arc<Mutex<Option<Work>>>,
}

impl Graph {
    /// Creates a queue that runs futures of any type on the graph's executor. `strategy` decides when.
    #[track_caller]
    pub fn task_queue<T: Value>(&self, strategy: impl AsyncConcurrencyStrategy<T>) -> TaskQueue<T> {
        let by_tag = MapInput::new(|tagged: &Tagged<T>| tagged.tag.clone(), strategy);
        TaskQueue(self.pipeline(by_tag).run(|tagged: Tagged<T>, attempt| {
            let work = tagged.work.lock().take();
            work.expect("a task queue's work was attempted twice")(attempt)
        }))
    }
}

impl<T: Value> TaskQueue<T> {
    /// Queues `work` under `tag`, and returns a `Deferred` for its outcome, as [`Pipeline::execute`] does.
    ///
    /// The strategy is told whether the work failed, but does not get its error.
    pub fn run<R: Send + 'static, E: Send + 'static, Fut>(
        &self,
        tag: T,
        work: impl FnOnce(Attempt) -> Fut + Send + 'static,
    ) -> Deferred<R, E>
    where
        Fut: Future<Output = Result<R, E>> + Send + 'static,
    {
        // The return value bypasses the graph, which would need to clone it.
        let returned = Arc::new(Mutex::new(None));
        let shared = returned.clone();
        let work: Work = Box::new(move |attempt| {
            let work = work(attempt);
            Box::pin(async move {
                let end = work.await;
                shared.lock().insert(end).as_ref().map(drop).map_err(drop)
            })
        });
        self.0.monitor.execute(Tagged { tag, work: Arc::new(Mutex::new(Some(work))) }, move |answer| {
            let end = returned.lock().take();
            match (answer, end) {
                (Ok(_), Some(Ok(value))) => Ok(value),
                (Err(error), Some(Err(own))) => Err(error.map(|_| own)),
                (Err(error), _) => Err(error.map(|_| unreachable!("failed work did not store its error"))),
                (Ok(_), _) => unreachable!("successful work did not store its value"),
            }
        })
    }

    /// See [`Pipeline::stats`].
    #[track_caller]
    pub fn stats(&self) -> Cell<Stats> {
        self.0.stats()
    }

    /// See [`Pipeline::drain`].
    pub fn drain(&self) -> Deferred<()> {
        self.0.drain()
    }
}

impl<T> Clone for TaskQueue<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for TaskQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.monitor.control.describe("TaskQueue", f)
    }
}
