//! Binding an `input`, a `textarea` or a `select`, without disturbing someone who is typing in it.

use std::rc::Rc;

use js_sys::Reflect;
use seltzer::{Cell, EventLoop};
use tracker_api::text::merge;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, InputEvent};

use super::dom::{document, find, on};

/// Stands for the caret in a text. Unicode keeps this code for a program's own use.
const CARET: char = '\u{FDD0}';

/// Shows the cell in the control, and passes what the user enters to `send`. It then calls `commit`, unless an input
/// method is still composing the text.
pub fn bind(selector: &str, cell: &Cell<String>, send: impl Fn(String) + 'static, commit: impl Fn() + 'static) {
    let (control, shown, commit) = (find(selector), find(selector), Rc::new(commit));
    let binding = cell.bind(&EventLoop::browser(), send, move |value| enter(&shown, value));
    for (event, is_composing) in [("compositionstart", true), ("compositionend", false), ("blur", false)] {
        let (binding, commit) = (binding.clone(), commit.clone());
        on(&control, event, move |_| {
            if !is_composing {
                commit();
            }
            binding.composing(is_composing);
        });
    }
    on(&find(selector), "input", move |event| {
        binding.edited(entered(&control));
        if !event.dyn_ref::<InputEvent>().is_some_and(InputEvent::is_composing) {
            commit();
        }
    });
}

fn entered(control: &Element) -> String {
    get(control, "value").as_string().unwrap_or_default()
}

/// Sets the control's value. If it has the focus, the caret and the selection stay with the words that they were at.
pub fn enter(control: &Element, value: &str) {
    let old = entered(control);
    let has_focus = document().active_element().as_ref() == Some(control);
    let ends = ["selectionStart", "selectionEnd"].map(|end| (end, get(control, end).as_f64().filter(|_| has_focus)));
    set(control, "value", value.into());
    for (end, offset) in ends {
        if let Some(offset) = offset {
            set(control, end, moved_caret(&old, offset as usize, value).into());
        }
    }
}

/// Where a caret in `old` is in `new`. Both offsets are in UTF-16 units.
fn moved_caret(old: &str, caret: usize, new: &str) -> usize {
    let [old_units, new_units] = [old, new].map(|text| Vec::from_iter(text.encode_utf16()));
    let (before, after) = old_units.split_at(caret.min(old_units.len()));
    if new_units.starts_with(before) {
        return caret;
    }
    if new_units.ends_with(after) {
        return new_units.len() - after.len();
    }
    // There are changes on both sides. So the caret is merged into the new text, like a typed character.
    let marked = format!("{}{CARET}{}", String::from_utf16_lossy(before), String::from_utf16_lossy(after));
    let merged = merge(old, &marked, new).and_then(|text| text.encode_utf16().position(|unit| unit == CARET as u16));
    merged.unwrap_or(caret)
}

fn get(control: &Element, property: &str) -> JsValue {
    Reflect::get(control, &property.into()).unwrap_or_default()
}

fn set(control: &Element, property: &str, value: JsValue) {
    Reflect::set(control, &property.into(), &value).expect("an element is an object");
}
