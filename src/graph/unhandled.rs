//! Reports the failures and lost inputs that the program has not handled.

use std::{
    any::{Any, type_name},
    borrow::Cow,
    collections::HashMap,
    error, fmt, io,
    panic::Location,
    sync::Arc,
    time::Duration,
};

use tracing::subscriber::NoSubscriber;

use super::Context;
use crate::{
    Clock, Error, Instant,
    engine::{Engine, after_unlock},
    platform,
    promise::PendingReport,
    sync::Mutex,
};

/// The default handler gives at most one message in this time for each line that builds a pipeline.
const QUIET_TIME: Duration = Duration::from_secs(60);

pub(super) type Handler = Arc<dyn Fn(&Unhandled) + Send + Sync>;

/// A failure or a lost input that the program has not handled. The handler that you give to
/// [`GraphBuilder::on_unhandled`](crate::GraphBuilder::on_unhandled) receives these.
///
/// A pipeline's error type need not implement `Display`. So formatting an `Unhandled` shows the error's text only if it
/// is a string, an `io::Error` or a boxed error. Otherwise it shows the name of the type. To see more, downcast
/// [`error`](Self::error).
#[derive(Clone)]
pub struct Unhandled {
    source: Source,
    error: Error<Arc<dyn Any + Send + Sync>>,
}

/// The pipeline, cache or outbox that a report is about.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    noun: &'static str,
    location: &'static Location<'static>,
    error_type: &'static str,
}

impl Source {
    /// `noun` is what messages call it, such as "pipeline". `E` is the type of what is in its `Error::Failed`.
    pub(crate) fn new<E>(noun: &'static str, location: &'static Location<'static>) -> Self {
        Self { noun, location, error_type: type_name::<E>() }
    }

    /// Calls the graph's handler, once this thread holds no graph's lock. A lost input is an `Error::Canceled`.
    pub(crate) fn report(self, engine: &Engine, error: Error<Arc<dyn Any + Send + Sync>>) {
        let (engine, unhandled) = (engine.share(), Unhandled { source: self, error });
        after_unlock(move || {
            engine.contain(|| (Context::of(&engine).on_unhandled)(&unhandled));
            engine.contain(|| drop(unhandled));
        });
    }

    /// Returns a report to attach to a promise. The report is made only if nobody reads that promise's outcome.
    pub(crate) fn report_unless_handled(
        self,
        engine: &Engine,
        error: Error<Arc<dyn Any + Send + Sync>>,
    ) -> PendingReport {
        let engine = engine.share();
        PendingReport::new(move || self.report(&engine, error))
    }
}

impl Unhandled {
    /// Returns what went wrong. `Failed` holds the pipeline's error type, or `()` for an optimistic write that did not
    /// go through a pipeline. A lost input is `Canceled`.
    pub fn error(&self) -> Error<&(dyn Any + Send + Sync)> {
        self.error.as_ref().map(|error| &**error)
    }

    /// Returns where the pipeline or cache was built.
    pub fn location(&self) -> &'static Location<'static> {
        self.source.location
    }
}

impl fmt::Display for Unhandled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Source { noun, location, error_type } = self.source;
        write!(f, "the {noun} built at {location} ")?;
        match self.error() {
            Error::Canceled(reason) => write!(f, "lost an input: {reason}"),
            Error::Failed(error) if error.is::<()>() => f.write_str("had an unhandled error"),
            error => {
                let text = error.map(|error| text_of(error).unwrap_or(&error_type));
                write!(f, "had an unhandled error: {text}")
            }
        }
    }
}

impl fmt::Debug for Unhandled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unhandled").field(&self.to_string()).finish()
    }
}

fn text_of(error: &dyn Any) -> Option<&dyn fmt::Display> {
    fn display<T: Any + fmt::Display>(error: &dyn Any) -> Option<&dyn fmt::Display> {
        Some(error.downcast_ref::<T>()?)
    }
    let types = [
        display::<String>,
        display::<&'static str>,
        display::<Cow<'static, str>>,
        display::<Box<str>>,
        display::<Arc<str>>,
        display::<io::Error>,
        display::<Arc<io::Error>>,
        display::<Box<dyn error::Error + Send + Sync>>,
        display::<Arc<dyn error::Error + Send + Sync>>,
    ];
    types.iter().find_map(|display| display(error))
}

/// When a message was last logged for one source line, and how many reports have been skipped since.
struct LastMessage {
    at: Instant,
    skipped: u64,
}

/// Returns the handler that logs each report, unless it has recently logged one for the same source line.
pub(super) fn default_handler(clock: Clock) -> Handler {
    let lines = Mutex::new(HashMap::new());
    Arc::new(move |unhandled| {
        let (now, line) = (clock.now(), (unhandled.location().file(), unhandled.location().line()));
        let mut lines = lines.lock();
        if let Some(LastMessage { at, skipped }) = lines.get_mut(&line)
            && now.saturating_duration_since(*at) < QUIET_TIME
        {
            *skipped += 1;
            return;
        }
        let skipped = lines.insert(line, LastMessage { at: now, skipped: 0 }).map_or(0, |last| last.skipped);
        drop(lines);

        match skipped {
            0 => log_error(unhandled),
            _ => log_error(format_args!("{unhandled} (and {skipped} more since its last message)")),
        }
    })
}

/// Logs an error to `tracing`, or prints it if nothing subscribes.
pub(crate) fn log_error(message: impl fmt::Display) {
    let message = escape_controls(&message.to_string());
    if tracing::dispatcher::get_default(|subscriber| subscriber.is::<NoSubscriber>()) {
        platform::print_error(&format!("seltzer: {message}"));
    } else {
        tracing::error!("{message}");
    }
}

/// Escapes control characters. An error's text can come from a server or a user, and must not be able to control the
/// terminal or forge a line of the log.
fn escape_controls(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}
