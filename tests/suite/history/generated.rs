//! Random edits, undos and other sends, in all sorts of transactions, against a plain model.

use std::{cell::RefCell, collections::BTreeSet};

use proptest::{collection::vec, option, prelude::*, test_runner::TestRunner};
use seltzer::{CellSink, History, TableSink, table::Edit};

use super::model::{Model, Order, Send, Step};
use crate::support::{
    ms,
    programs::config,
    transactions::{Place, Places, place},
    virtual_time, with,
};

#[derive(Clone, Debug)]
enum Call {
    Edit { label: &'static str, is_merging: bool, sends: Vec<Send> },
    Unrecorded(Send),
    Undo,
    Redo,
    Clear,
}

#[derive(Clone, Debug)]
enum Action {
    Transaction(Place, Vec<Call>),
    Wait(u64),
    CloseScope,
}

fn send() -> impl Strategy<Value = Send> {
    let (key, value) = (|| 0..7_u8, || 0..4_u8);
    prop_oneof![
        1 => value().prop_map(Send::Set),
        1 => value().prop_map(Send::Add),
        1 => value().prop_map(Send::Append),
        5 => (key(), value()).prop_map(|(key, value)| Send::Insert(key, value)),
        2 => key().prop_map(Send::Update),
        3 => key().prop_map(Send::Remove),
        4 => (key(), option::of(key())).prop_map(|(key, other)| Send::MoveBefore(key, other)),
        4 => (key(), 0..8_usize).prop_map(|(key, position)| Send::MoveTo(key, position)),
        1 => prop_oneof![Just(Send::RetainEvenValues), Just(Send::Clear)],
        2 => vec((key(), value()), 0..10).prop_map(Send::Replace),
    ]
}

fn action() -> impl Strategy<Value = Action> {
    let label = prop_oneof![5 => Just("a"), 1 => Just("b")];
    let edit = (label, prop::bool::weighted(0.7), vec(send(), 0..5));
    let call = prop_oneof![
        20 => edit.prop_map(|(label, is_merging, sends)| Call::Edit { label, is_merging, sends }),
        4 => send().prop_map(Call::Unrecorded),
        10 => Just(Call::Undo),
        6 => Just(Call::Redo),
        1 => Just(Call::Clear),
    ];
    prop_oneof![
        150 => (place(), vec(call, 1..4)).prop_map(|(place, calls)| Action::Transaction(place, calls)),
        15 => prop_oneof![Just(1), Just(999), Just(1000)].prop_map(Action::Wait),
        1 => Just(Action::CloseScope),
    ]
}

#[derive(Clone)]
struct Sinks {
    history: History,
    number: CellSink<u8>,
    rows: TableSink<u8, u8>,
    appended: CellSink<Vec<u8>>,
}

impl Sinks {
    fn call(&self, call: &Call) {
        let send_all = |sends: &[Send]| sends.iter().for_each(|send| self.send(send, true));
        match call {
            Call::Edit { label, is_merging: false, sends } => self.history.edit(*label, || send_all(sends)),
            Call::Edit { label, sends, .. } => self.history.edit_merging(*label, || send_all(sends)),
            Call::Unrecorded(send) => self.send(send, false),
            Call::Undo => self.history.undo(),
            Call::Redo => self.history.redo(),
            Call::Clear => self.history.clear(),
        }
    }

    fn send(&self, send: &Send, is_in_edit: bool) {
        let (rows, increment) = (&self.rows, |value: &mut u8| *value = value.wrapping_add(1));
        match send.clone() {
            Send::Set(number) => self.number.send(number),
            Send::Add(number) => self.number.update(move |sum| *sum = sum.wrapping_add(number)),
            Send::Append(number) => {
                let append = |number: u8| {
                    let appended = self.appended.clone();
                    move || appended.update(move |list| list.push(number))
                };
                append(number)();
                if is_in_edit {
                    self.history.edit("inner", || self.history.record(append(!number), append(number)));
                }
            }
            // The sink's own methods and an `Edit` take different ways.
            Send::Insert(key, value) if key % 2 == 0 => rows.insert(key, value),
            Send::Insert(key, value) => rows.send(Edit::new().insert(key, value)),
            Send::Update(key) if key % 2 == 0 => rows.update(key, increment),
            Send::Update(key) => rows.send(Edit::new().update(key, increment)),
            Send::Remove(key) if key % 2 == 0 => rows.remove(key),
            Send::Remove(key) => rows.send(Edit::new().remove(key)),
            Send::MoveBefore(key, other) => rows.send(Edit::new().move_before(key, other)),
            Send::MoveTo(key, position) => rows.send(Edit::new().move_to(key, position)),
            Send::RetainEvenValues => rows.send(Edit::new().retain(|_, value| value % 2 == 0)),
            Send::Clear => rows.send(Edit::new().clear()),
            Send::Replace(new) => rows.send(Edit::new().replace(new)),
        }
    }
}

fn run(limit: usize, actions: Vec<Action>, reached: &mut BTreeSet<&'static str>) {
    let (main, graph) = virtual_time();
    let (places, scope, mut model) = (Places::new(&graph), graph.scope(), Model::default());
    model.document.rows = (0..5).map(|key| (key, 0)).collect();
    let sinks = Sinks {
        history: scope.build(|| graph.history(limit)),
        number: graph.cell_sink(0).0,
        rows: graph.table_sink(model.document.rows.clone()).0,
        appended: graph.cell_sink(Vec::new()).0,
    };
    sinks.history.track_cell(&sinks.number);
    sinks.history.track_table(&sinks.rows);
    let by_value = sinks.rows.table().sort_by_key(|key, value| (*value, *key));
    let (mut now, mut is_closed) = (0, false);

    for action in actions {
        let (place, calls) = match action {
            Action::Transaction(place, calls) => (place, calls),
            Action::Wait(time) => {
                main.advance(ms(time));
                now += time;
                continue;
            }
            Action::CloseScope => {
                scope.close();
                is_closed = true;
                continue;
            }
        };
        let (mut next, mut made, mut order, mut has_joined) = (model.clone(), Vec::new(), Order::Exact, false);
        for call in calls {
            if is_closed {
                next.clear();
            }
            match &call {
                Call::Edit { label, is_merging, sends } => {
                    has_joined |= next.edit(label, is_merging.then_some(now), sends, limit);
                }
                // Until their transaction commits, the calls of a step are undone one by one, which the model is not.
                Call::Unrecorded(_) if has_joined => continue,
                Call::Unrecorded(send) => _ = next.document.send(send, &mut Step::default()),
                Call::Undo | Call::Redo => {
                    let replayed = next.replay(matches!(call, Call::Undo));
                    reached.extend(replayed.is_some().then_some(if has_joined {
                        "undo of a fresh join"
                    } else {
                        "undo"
                    }));
                    order = replayed.unwrap_or(Order::Exact);
                }
                Call::Clear => next.clear(),
            }
            made.push(call);
            // The model needs to be told the order before it can go on.
            if matches!(order, Order::ExceptFor(_)) {
                break;
            }
        }
        if places.run(place, with!(sinks => move || made.iter().for_each(|call| sinks.call(call)))) {
            model = next;
        } else {
            order = Order::Exact;
            reached.insert(if has_joined { "failed join" } else { "failure" });
        }

        let (rows, expected) = (sinks.rows.table().sample(), &mut model.document);
        if let Order::ExceptFor(affected) = order {
            let others =
                |rows: &[(u8, u8)]| Vec::from_iter(rows.iter().copied().filter(|row| !affected.contains(&row.0)));
            assert_eq!(others(&rows), others(&expected.rows));
            expected.rows.sort_by_key(|row| rows.iter().position(|other| other == row));
            reached.insert("undo after another change of order");
        }
        assert_eq!(rows, expected.rows);
        assert_eq!(BTreeSet::from_iter(by_value.sample()), BTreeSet::from_iter(rows));
        assert_eq!(sinks.number.cell().sample(), expected.number);
        assert_eq!(sinks.appended.cell().sample(), expected.appended);
        if is_closed {
            reached.insert("closed scope");
        } else {
            let label = |steps: &[Step]| steps.last().map(|step| step.label.to_owned());
            assert_eq!(sinks.history.next_undo().sample(), label(&model.undo));
            assert_eq!(sinks.history.next_redo().sample(), label(&model.redo));
        }
    }
}

#[test]
fn histories_agree_with_the_model() {
    let reached = RefCell::new(BTreeSet::new());
    let programs = (prop_oneof![1 => 0..3_usize, 3 => Just(100)], vec(action(), 0..25));
    let outcome = TestRunner::new(config()).run(&programs, |(limit, actions)| {
        run(limit, actions, &mut reached.borrow_mut());
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(config().cases < 500 || reached.borrow().len() == 6, "the generator reached only {reached:?}");
}
