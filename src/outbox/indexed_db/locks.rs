//! Web Locks, which the browser releases when their tab ends in any way.

use std::{cell::RefCell, collections::HashSet, io, pin::pin};

use futures::{
    channel::oneshot,
    future::{Either, select},
};
use js_sys::{Array, Function, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use super::js::{self, property, to_io};

thread_local! {
    /// Resolves when all the locks that this tab is about to release are free.
    static RELEASES: RefCell<Option<Promise>> = const { RefCell::new(None) };
}

/// An exclusive lock, which is released soon after this is dropped.
pub(super) struct Lock {
    /// Resolves the promise that the lock is held for.
    release: Function,
    released: Promise,
}

impl Lock {
    /// `None` if the lock is held, in this tab or another.
    pub(super) async fn try_take(name: &str) -> io::Result<Option<Self>> {
        let (granted, answer) = oneshot::channel();
        let callback = Closure::once_into_js(move |lock: JsValue| {
            if lock.is_null() {
                return JsValue::UNDEFINED;
            }
            let mut granted = Some(granted);
            let holding = Promise::new(&mut |release, _| _ = granted.take().map(|granted| granted.send(release)));
            holding.into()
        });
        let released = js::request_lock(name, &js::option("ifAvailable", true), &callback).map_err(to_io)?;
        // A request that fails never calls the callback.
        match select(answer, pin!(JsFuture::from(released.clone()))).await {
            Either::Left((release, _)) => Ok(release.ok().map(|release| Self { release, released })),
            Either::Right((ended, _)) => ended.map(|_| None).map_err(to_io),
        }
    }

    /// Records that this lock will be dropped as soon as the current operation has ended. See [`wait_for_releases`].
    pub(super) fn expect_release(&self) {
        let (earlier, released) = (RELEASES.take(), self.released.clone());
        RELEASES.set(Some(wasm_bindgen_futures::future_to_promise(async move {
            for release in earlier.into_iter().chain([released]) {
                let _ = JsFuture::from(release).await;
            }
            Ok(JsValue::UNDEFINED)
        })));
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.release.call0(&JsValue::UNDEFINED);
    }
}

/// Waits until the locks whose release is expected can be taken again.
pub(super) async fn wait_for_releases() {
    if let Some(releases) = RELEASES.with_borrow(Clone::clone) {
        let _ = JsFuture::from(releases).await;
    }
}

pub(super) fn check_support() -> io::Result<()> {
    match property(&js_sys::global(), "navigator").and_then(|navigator| property(&navigator, "locks")) {
        Ok(locks) if locks.is_object() => Ok(()),
        _ => Err(io::Error::new(io::ErrorKind::Unsupported, "there are no Web Locks: serve the page over HTTPS")),
    }
}

/// The names of the locks that any tab of this site holds.
pub(super) async fn held_names() -> io::Result<HashSet<String>> {
    let snapshot = JsFuture::from(js::query_locks().map_err(to_io)?).await.map_err(to_io)?;
    let held = Array::from(&property(&snapshot, "held")?);
    held.iter().map(|lock| Ok(property(&lock, "name")?.as_string().unwrap_or_default())).collect()
}
