//! Bindings for the JavaScript APIs that are missing or unstable in `web-sys`, and the conversion of JavaScript errors.

use std::io::{self, ErrorKind};

use js_sys::{Array, Object, Promise, Reflect};
use wasm_bindgen::prelude::*;
use web_sys::{DomException, IdbTransaction};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = ["navigator", "locks"], js_name = request)]
    pub(super) fn request_lock(name: &str, options: &Object, callback: &JsValue) -> Result<Promise, JsValue>;

    #[wasm_bindgen(catch, js_namespace = ["navigator", "locks"], js_name = query)]
    pub(super) fn query_locks() -> Result<Promise, JsValue>;

    /// An `IDBDatabase`.
    pub(super) type WithOptions;

    #[wasm_bindgen(catch, method)]
    pub(super) fn transaction(
        this: &WithOptions,
        object_stores: &Array,
        mode: &str,
        options: &Object,
    ) -> Result<IdbTransaction, JsValue>;
}

pub(super) fn property(object: &JsValue, name: &str) -> io::Result<JsValue> {
    Reflect::get(object, &name.into()).map_err(to_io)
}

/// An object with one property.
pub(super) fn option(name: &str, value: impl Into<JsValue>) -> Object {
    let options = Object::new();
    Reflect::set(&options, &name.into(), &value.into()).expect("a property could not be set on a new object");
    options
}

pub(super) fn to_io(thrown: impl Into<JsValue>) -> io::Error {
    let thrown = thrown.into();
    let Some(exception) = thrown.dyn_ref::<DomException>() else { return io::Error::other(format!("{thrown:?}")) };
    match exception.name().as_str() {
        "VersionError" => io::Error::new(ErrorKind::InvalidData, "it is from a newer release"),
        "QuotaExceededError" => io::Error::new(ErrorKind::StorageFull, "the site has used up its room on the disk"),
        "SecurityError" => io::Error::new(ErrorKind::PermissionDenied, exception.message()),
        name => io::Error::other(format!("{name}: {}", exception.message())),
    }
}
