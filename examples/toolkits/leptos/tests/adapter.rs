//! The adapter's own rules, inside a browser.
#![cfg(target_family = "wasm")]

use std::{convert::Infallible, time::Duration};

use leptos::{mount::mount_to, prelude::*, wasm_bindgen::JsCast, web_sys};
use seltzer::{
    Clock, Field, Graph, Load,
    toolkit::leptos::{bind, cell, graph, list, load, signal},
};
use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

wasm_bindgen_test_configure!(run_in_browser);

/// A view in an element of its own, which is unmounted when the handle is dropped.
fn mount<V: IntoView + 'static>(view: impl FnOnce() -> V + 'static) -> (web_sys::HtmlElement, impl Sized) {
    let parent: web_sys::HtmlElement = document().create_element("div").unwrap().unchecked_into();
    document().body().unwrap().append_child(&parent).unwrap();
    (parent.clone(), mount_to(parent, view))
}

/// A timer fires only after all microtasks, which is where the graph's jobs and Leptos's effects run.
async fn settle() {
    Clock::system().sleep(Duration::from_millis(20)).await;
}

#[wasm_bindgen_test]
async fn a_signal_goes_through_the_graph_and_back_until_its_owner_ends() {
    let (number, shared) = (ArcRwSignal::new(1), Graph::new());
    let (input, context) = (number.clone(), shared.clone());
    let (page, mounted) = mount(move || {
        provide_context(context);
        let double = signal(&cell(move || input.get()).map(|number| 2 * number));
        assert_eq!(graph().node_count(), 3);
        view! { <p>{double}</p> }
    });
    assert_eq!(page.inner_text(), "2");

    number.set(4);
    settle().await;
    assert_eq!(page.inner_text(), "8");

    drop(mounted);
    settle().await;
    assert_eq!(shared.node_count(), 0);
}

#[wasm_bindgen_test]
async fn a_load_suspends_only_while_it_has_no_value() {
    let (set, state) = Graph::new().cell_sink(Load::<&str, Infallible>::loading());
    let (page, _mounted) = mount(move || {
        let state = load(&state);
        view! { <Suspense fallback=|| "waiting">{move || state.get().value().copied().unwrap_or("nothing")}</Suspense> }
    });
    for (next, shown) in [(Load::ready("lime"), "waiting"), (Load::loading(), "lime"), (Load::default(), "waiting")] {
        settle().await;
        assert_eq!(page.inner_text(), shown);
        set.send(next);
    }
    settle().await;
    assert_eq!(page.inner_text(), "nothing");
}

#[wasm_bindgen_test]
async fn an_edit_that_the_graph_refuses_is_taken_back() {
    let (set, digits) = Graph::new().cell_sink(String::from("1"));
    let field = Field::new(&digits, move |text: String| {
        if text.parse::<u32>().is_ok() {
            set.send(text);
        }
    });
    let (page, _mounted) = mount(move || view! { <input bind:value=bind(&field) /> });
    let input: web_sys::HtmlInputElement = page.first_element_child().unwrap().unchecked_into();
    for typed in ["12", "12x"] {
        settle().await;
        input.set_value(typed);
        input.dispatch_event(&web_sys::Event::new("input").unwrap()).unwrap();
    }
    settle().await;
    assert_eq!((input.value(), digits.sample()), ("12".into(), "12".into()));
}

#[wasm_bindgen_test]
async fn a_list_follows_its_table_and_a_row_that_moves_keeps_the_focus() {
    let (edit, all) = Graph::new().table_sink([(1, 'b'), (2, 'd'), (3, 'f'), (4, 'h')]);
    let sorted = all.sort_by_key(|_, letter| *letter);
    let (page, _mounted) = mount(move || list(&sorted, |_, letter| view! { <button>{move || letter.get()}</button> }));
    settle().await;
    let focused: web_sys::HtmlElement = page.first_element_child().unwrap().unchecked_into();
    focused.focus().unwrap();

    for (key, letter, shown) in [(1, 'g', "dfgh"), (4, 'c', "cdfg"), (5, 'e', "cdefg"), (1, 'a', "acdef")] {
        edit.insert(key, letter);
        settle().await;
        assert_eq!(page.text_content().unwrap(), shown);
        assert_eq!(document().active_element().as_ref(), Some(&*focused));
    }
    edit.remove(2);
    settle().await;
    assert_eq!(page.text_content().unwrap(), "acef");
}
