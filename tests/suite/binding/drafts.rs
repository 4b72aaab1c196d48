//! `Cell::draft`, and fields that can disappear.

use std::collections::BTreeMap;

use seltzer::Cell;

use super::two_way::{Widget, settle};
use crate::support::{graph, hear, hear_cell, panic_of, unlucky, virtual_time, with};

#[derive(Clone, PartialEq)]
struct Card {
    title: String,
    likes: u32,
}

/// A form that is not dirty until it is edited, and starts afresh for each card.
fn form(saved: &Cell<Card>, id: &Cell<u64>) -> Cell<bool> {
    let draft = saved.draft(id);
    let title = draft.whole().field(|card| &card.title, |card| &mut card.title);
    draft.is_dirty().lift(&title.cell(), |is_dirty, title| *is_dirty && !title.is_empty())
}

#[test]
fn opening_a_record_is_never_dirty() {
    let graph = graph();
    let (open, id) = graph.cell_sink(1);
    let can_save = hear_cell(&form(&id.map(|id| Card { title: format!("card {id}"), likes: 0 }), &id));
    open.send(2);
    assert_eq!(can_save.take(), [false, false]);
}

#[test]
fn typing_survives_news_of_its_record_but_never_reaches_the_next() {
    let (ui, graph) = virtual_time();
    let ((edit, notes), (open, id)) = (graph.table_sink([(1, "milk"), (2, "call Ada")]), graph.cell_sink(1));
    let draft = id.map(move |id| notes.get(*id)).switch().draft(&id);
    let widget = Widget::of(&ui, &draft.whole().or(""));
    settle(&ui);

    widget.enter("milk, eggs");
    edit.insert(1, "oat milk");
    assert_eq!((draft.whole().cell().sample(), draft.base().sample()), (Some("milk, eggs"), Some("milk")));

    open.send(2);
    widget.enter("milk, eggs,");
    settle(&ui);
    assert_eq!((widget.shown.take(), draft.is_dirty().sample()), (vec!["milk", "call Ada"], false));
}

#[test]
fn a_write_that_panics_leaves_the_draft_as_it_was() {
    let graph = graph();
    let (set_saved, saved) = graph.cell_sink(1);
    let draft = saved.draft(&graph.constant(()));
    let fail = || {
        set_saved.send(12);
        draft.whole().update(|number| *number = unlucky(&(*number + 1)));
        draft.whole().send(5);
    };
    assert_eq!(panic_of(|| graph.transaction(fail)), "unlucky");
    set_saved.send(2);
    assert_eq!((draft.whole().cell().sample(), draft.is_dirty().sample()), (2, false));
}

#[test]
fn each_row_can_have_a_draft_of_its_own() {
    let graph = graph();
    let (edit, rows) = graph.table_sink([(1, "a")]);
    let drafts = rows.per_row(with!(graph => move |_, value| value.draft(&graph.constant(()))));
    edit.insert(2, "b");
    let [(_, first), (_, second)] = &drafts.sample()[..] else { panic!("there are two rows") };
    first.whole().send("edited");
    graph.transaction(|| [1, 2].map(|key| edit.insert(key, "news")));
    assert_eq!([first, second].map(|draft| draft.whole().cell().sample()), ["edited", "news"]);

    edit.remove(1);
    first.reset();
    assert_eq!(first.whole().cell().sample(), "edited");
}

#[test]
fn a_bound_line_of_a_map_can_be_removed_and_come_back() {
    let (ui, graph) = virtual_time();
    let (set_order, order) = graph.cell_sink(BTreeMap::from([("tea", 2)]));
    let tea = set_order.field_or(0, |order| order.get("tea"), |order| order.get_mut("tea"));
    let widget = Widget::of(&ui, &tea);
    settle(&ui);
    widget.enter(3);
    assert_eq!(order.sample()["tea"], 3);

    set_order.update(BTreeMap::clear);
    settle(&ui);
    let steps = hear(&order.updates());
    widget.enter(4);
    settle(&ui);
    assert!(steps.nothing());

    graph.transaction(|| {
        set_order.update(|order| _ = order.insert("soda", 1));
        tea.send(5);
        set_order.update(|order| _ = order.insert("tea", 6));
        tea.update(|count| *count += 1);
    });
    settle(&ui);
    assert_eq!(steps.take(), [BTreeMap::from([("soda", 1), ("tea", 7)])]);
    assert_eq!(widget.shown.take(), [2, 0, 0, 7]);
}
