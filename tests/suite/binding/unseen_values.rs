//! An edit never replaces a value that the user has not seen, except during a composition.

use seltzer::Field;

use super::two_way::{Widget, settle};
use crate::support::{virtual_time, with};

#[test]
fn a_key_just_after_a_change_of_record_is_not_saved_in_the_new_one() {
    let (ui, graph) = virtual_time();
    let (edit, notes) = graph.table_sink([(1, "milk"), (2, "call Ada")]);
    let (open, id) = graph.cell_sink(1);
    let text = id.map(with!(notes => move |id| notes.get(*id))).switch().map(|text| text.unwrap());
    let widget = Widget::bound(&ui, &text, move |text| edit.insert(id.sample(), text));
    settle(&ui);

    open.send(2);
    widget.enter("milk,");
    widget.enter("milk, e");
    settle(&ui);
    assert_eq!(notes.sample(), [(1, "milk"), (2, "call Ada")]);
    assert_eq!(widget.shown.take(), ["milk", "call Ada"]);

    widget.enter("call Ada!");
    assert_eq!(notes.sample(), [(1, "milk"), (2, "call Ada!")]);
    drop(widget);
    settle(&ui);
}

#[test]
fn a_key_before_the_first_update_does_not_replace_the_cells_text() {
    let (ui, graph) = virtual_time();
    let text = Field::from(graph.cell_sink("a long letter").0);
    let widget = Widget::of(&ui, &text);
    widget.enter("x");
    settle(&ui);
    assert_eq!((widget.shown.take(), text.cell().sample()), (vec!["a long letter"], "a long letter"));
}

#[test]
fn keys_that_the_cell_corrects_are_all_sent_before_the_loop_turns() {
    let (ui, graph) = virtual_time();
    let (input, typed) = graph.stream_sink::<String>();
    let (set_code, code) = graph.cell_sink(String::new());
    // The edit reaches the cell in a later transaction, which its listener starts.
    let _corrects = typed.listen(move |text| set_code.send(text.to_uppercase()));
    let widget = Widget::bound(&ui, &code, move |text| input.send(text));
    settle(&ui);
    widget.enter("o".into());
    graph.transaction(|| widget.enter("os".into()));
    widget.enter("osl".into());
    assert_eq!(code.sample(), "OSL");
}

#[test]
fn a_step_that_leaves_the_value_as_it_was_does_not_cost_a_key() {
    let (ui, graph) = virtual_time();
    let text = Field::from(graph.cell_sink("a").0);
    let widget = Widget::of(&ui, &text);
    settle(&ui);
    text.send("b");
    text.send("a");
    widget.enter("ab");
    assert_eq!(text.cell().sample(), "ab");
}

#[cfg(not(target_family = "wasm"))]
#[test]
fn no_other_thread_can_change_the_cell_between_the_check_and_the_send() {
    use std::{sync::mpsc, thread, time::Duration};

    let (ui, graph) = virtual_time();
    let (input, text) = graph.cell_sink("old");
    let (sending, is_sending) = mpsc::channel();
    let (loaded, has_loaded) = mpsc::channel();
    let loader = thread::spawn(with!(input => move || {
        is_sending.recv().unwrap();
        input.send("loaded");
        loaded.send(())
    }));
    let widget = Widget::bound(&ui, &text, move |text| {
        sending.send(()).unwrap();
        assert!(has_loaded.recv_timeout(Duration::from_millis(50)).is_err(), "the other thread came in between");
        input.send(text);
    });
    settle(&ui);
    widget.enter("old!");
    loader.join().unwrap().unwrap();
    settle(&ui);
    assert_eq!((widget.shown.take(), text.sample()), (vec!["old", "loaded"], "loaded"));
}

#[test]
fn an_edit_from_a_listener_of_another_graph_is_sent() {
    let ((ui, graph), other) = (virtual_time(), crate::support::graph());
    let text = Field::from(graph.cell_sink("").0);
    let widget = Widget::of(&ui, &text);
    settle(&ui);
    other.read(|| widget.enter("a"));
    other.read(|| widget.enter("ab"));
    assert_eq!(text.cell().sample(), "ab");
}

#[test]
fn a_correction_waits_for_the_end_of_a_composition() {
    let (ui, graph) = virtual_time();
    let (input, typed) = graph.stream_sink::<String>();
    let code = typed.map(|text| text.to_uppercase()).hold(String::new());
    let widget = Widget::bound(&ui, &code, move |text| input.send(text));
    settle(&ui);
    widget.binding().composing(true);
    for text in ["n", "ni", "nih"] {
        widget.enter(text.into());
        settle(&ui);
        assert_eq!(code.sample(), text.to_uppercase());
    }
    assert_eq!(widget.shown.take(), [""]);
    widget.binding().composing(false);
    settle(&ui);
    assert_eq!(widget.shown.take(), ["NIH"]);
}

#[test]
fn a_held_slider_sends_every_edit_while_its_cell_moves_by_itself() {
    let (ui, graph) = virtual_time();
    let position = Field::from(graph.cell_sink(0).0);
    let slider = Widget::of(&ui, &position);
    settle(&ui);
    slider.binding().composing(true);
    for dragged_to in [50, 60] {
        position.update(|seconds| *seconds += 1);
        slider.enter(dragged_to);
        assert_eq!(position.cell().sample(), dragged_to);
        settle(&ui);
    }
    position.update(|seconds| *seconds += 1);
    slider.binding().composing(false);
    settle(&ui);
    assert_eq!(slider.shown.take(), [0, 61]);
}

#[test]
fn show_again_restores_a_selection_that_new_options_have_cleared() {
    let (ui, graph) = virtual_time();
    let city = Field::from(graph.cell_sink(Some("Oslo")).0);
    let drop_down = Widget::of(&ui, &city);
    settle(&ui);
    drop_down.binding().show_again();
    // Replacing the options raises a change event.
    drop_down.enter(None);
    settle(&ui);
    drop_down.binding().show_again();
    settle(&ui);
    assert_eq!((drop_down.shown.take(), city.cell().sample()), (vec![Some("Oslo"); 3], Some("Oslo")));
}
