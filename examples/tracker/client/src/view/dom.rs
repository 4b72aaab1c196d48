//! The few things that the view does to elements. Text only ever goes in as `textContent` or a `value`, never as HTML.

use std::{cell::RefCell, rc::Rc};

use seltzer::{Cell, EventLoop, Key, Table, Value, table::Diff};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{Document, Element, Event, EventTarget, HtmlElement, HtmlTemplateElement, Window};

pub fn window() -> Window {
    web_sys::window().expect("the client runs in a page")
}

pub fn document() -> Document {
    window().document().expect("a page has a document")
}

pub fn find(selector: &str) -> HtmlElement {
    document().document_element().expect("a document has a root").part(selector)
}

pub trait ElementExt {
    fn part(&self, selector: &str) -> HtmlElement;
    fn text(&self, text: &str) -> &Self;
    fn attribute(&self, name: &str, value: impl ToString) -> &Self;
    /// Sets an attribute, or with `None` removes it.
    fn maybe(&self, name: &str, value: Option<impl ToString>) -> &Self;
}

impl ElementExt for Element {
    fn part(&self, selector: &str) -> HtmlElement {
        self.query_selector(selector)
            .ok()
            .flatten()
            .unwrap_or_else(|| panic!("the page has no {selector}"))
            .unchecked_into()
    }

    fn text(&self, text: &str) -> &Self {
        self.set_text_content(Some(text));
        self
    }

    fn attribute(&self, name: &str, value: impl ToString) -> &Self {
        self.maybe(name, Some(value))
    }

    fn maybe(&self, name: &str, value: Option<impl ToString>) -> &Self {
        let done = match value {
            Some(value) => self.set_attribute(name, &value.to_string()),
            None => self.remove_attribute(name),
        };
        done.expect("the attribute's name is valid");
        self
    }
}

pub fn focus(selector: &str) {
    let _ = find(selector).focus();
}

/// Adds an event listener that lasts for as long as the target.
pub fn on(target: &EventTarget, event: &str, handle: impl Fn(Event) + 'static) {
    let handler = Closure::<dyn Fn(Event)>::new(handle).into_js_value();
    target.add_event_listener_with_callback(event, handler.unchecked_ref()).expect("the handler is a function");
}

pub fn on_click(selector: &str, handle: impl Fn() + 'static) {
    on(&find(selector), "click", move |_| handle());
}

/// Calls `show` with the cell's value, and with each new one.
pub fn watch<T: Value>(cell: &Cell<T>, show: impl FnMut(&T) + 'static) {
    cell.listen_latest_on(&EventLoop::browser(), show).detach();
}

/// Elements that are kept in step with a table, by its diffs.
pub struct Children<K> {
    parent: HtmlElement,
    shown: Rc<RefCell<Vec<(K, Element)>>>,
}

/// Gives `parent` a copy of the `template` for each row. `fill` is called when the row comes, and when it changes.
pub fn children<K: Key, V: Value>(
    parent: &str,
    template: &str,
    table: &Table<K, V>,
    fill: impl Fn(&Element, &K, &V) + 'static,
) -> Children<K> {
    let children = Children { parent: find(parent), shown: Rc::default() };
    let (parent, shown) = (children.parent.clone(), children.shown.clone());
    let template = find(template).unchecked_into::<HtmlTemplateElement>().content().first_element_child();
    let template = template.expect("a template has an element");

    let listener = table.listen_latest_on(&EventLoop::browser(), move |diffs| {
        let shown = &mut *shown.borrow_mut();
        let make = |key: &K, value: &V| {
            let element: Element =
                template.clone_node_with_deep(true).expect("an element can be copied").unchecked_into();
            fill(&element, key, value);
            (key.clone(), element)
        };
        let place = |shown: &mut Vec<(K, Element)>, at: usize, row: (K, Element)| {
            parent
                .insert_before(&row.1, shown.get(at).map(|(_, next)| next.as_ref()))
                .expect("the next row is a child");
            shown.insert(at, row);
        };
        for diff in diffs {
            match diff {
                Diff::Reset(rows) => {
                    shown.drain(..).for_each(|(_, element)| element.remove());
                    rows.iter().enumerate().for_each(|(at, (key, value))| place(shown, at, make(key, value)));
                }
                Diff::Insert { at, key, value } => place(shown, *at, make(key, value)),
                Diff::Update { at, key, value } => fill(&shown[*at].1, key, value),
                Diff::Remove { at, .. } => shown.remove(*at).1.remove(),
                Diff::Move { from, to, .. } => {
                    let row = shown.remove(*from);
                    place(shown, *to, row);
                }
            }
        }
    });
    listener.detach();
    children
}

impl<K: Key> Children<K> {
    /// Calls `handle` with the row's key when the part of a row that matches `selector` is clicked.
    pub fn on_click(&self, selector: &'static str, handle: impl Fn(K) + 'static) {
        let shown = self.shown.clone();
        on(&self.parent, "click", move |event| {
            let part = event.target().and_then(|target| target.unchecked_into::<Element>().closest(selector).ok()?);
            let row = shown.borrow().iter().find(|(_, row)| row.contains(part.as_deref())).map(|(key, _)| key.clone());
            if let Some(key) = row {
                handle(key);
            }
        });
    }
}
