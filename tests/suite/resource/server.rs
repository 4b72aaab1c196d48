//! A server whose requests end when the test says.

use std::sync::{Arc, Mutex};

use futures::{channel::oneshot, future::BoxFuture};
use seltzer::{Attempt, Error, Load};

/// A value names the key that it is for, and an error is that key.
pub type Text = (u8, String);
pub type State = Load<Text, u8>;

#[derive(Clone)]
pub enum Reply {
    Value(String),
    Error,
    Panic,
}

#[derive(Clone, Default)]
pub struct Server(Arc<Mutex<Requests>>);

#[derive(Default)]
struct Requests {
    open: Vec<(u8, oneshot::Sender<Reply>)>,
    begun: Vec<u8>,
}

impl Server {
    pub fn fetcher(&self) -> impl Fn(u8, Attempt) -> BoxFuture<'static, Result<Text, u8>> + Send + Sync + use<> {
        let server = self.clone();
        move |key, _| {
            let ((reply, replied), mut requests) = (oneshot::channel(), server.0.lock().unwrap());
            requests.open.push((key, reply));
            requests.begun.push(key);
            Box::pin(async move {
                match replied.await.unwrap() {
                    Reply::Value(text) => Ok((key, text)),
                    Reply::Error => Err(key),
                    Reply::Panic => std::panic::resume_unwind(Box::new("the fetch")),
                }
            })
        }
    }

    /// The keys of the requests that have neither ended nor been dropped, in ascending order.
    pub fn open(&self) -> Vec<u8> {
        let mut requests = self.0.lock().unwrap();
        requests.open.retain(|(_, reply)| !reply.is_canceled());
        let mut keys: Vec<_> = requests.open.iter().map(|(key, _)| *key).collect();
        keys.sort();
        keys
    }

    /// The keys of the requests that have begun since the last call.
    pub fn take_begun(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().unwrap().begun)
    }

    /// Returns whether there was a request.
    pub fn reply(&self, key: u8, reply: Reply) -> bool {
        let open = &mut self.0.lock().unwrap().open;
        let place = open.iter().position(|(other, reply)| *other == key && !reply.is_canceled());
        place.is_some_and(|place| open.remove(place).1.send(reply).is_ok())
    }

    #[track_caller]
    pub fn answer(&self, key: u8, text: &str) {
        assert!(self.reply(key, Reply::Value(text.into())), "nothing fetches {key}");
    }
}

/// Such as `"a loading previous"`, `"a failed"`, or `""` for nothing at all.
pub fn show(state: &State) -> String {
    show_with(state, |(_, text)| text.clone())
}

pub fn show_with<T, E>(state: &Load<T, E>, text: impl Fn(&T) -> String) -> String {
    let error = state.error().map(|error| match error {
        Error::Failed(_) => "failed",
        Error::Panicked(_) => "panicked",
        Error::TimedOut => "timed-out",
        _ => "other",
    });
    describe(state.value().map(text).as_deref(), error, state.is_loading(), state.is_previous())
}

pub fn describe(value: Option<&str>, error: Option<&str>, is_loading: bool, is_previous: bool) -> String {
    let words = [value, error, is_loading.then_some("loading"), is_previous.then_some("previous")];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Whether nothing of another key is passed off as that of `key`.
pub fn is_for(state: &State, key: Option<u8>) -> bool {
    let value_fits = state.value().is_none_or(|(of, _)| Some(*of) == key || state.is_previous() && state.is_loading());
    let error_fits = !matches!(state.error(), Some(Error::Failed(of)) if Some(**of) != key);
    value_fits && error_fits && !(state.is_loading() && state.error().is_some())
}

/// An operator's function that fails the instant which brings a value that begins with `poison`.
pub fn refuse_poison(state: &State) {
    if state.value().is_some_and(|(_, text)| text.starts_with("poison")) {
        std::panic::resume_unwind(Box::new("poison"));
    }
}
