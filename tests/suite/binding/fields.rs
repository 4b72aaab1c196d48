//! `Field`, `project` and `dedup_by`.

use std::{sync::Arc, thread};

use crate::support::{graph, hear, hear_cell, panic_of, unlucky};

#[test]
fn writes_to_several_fields_in_one_transaction_all_take_effect_in_one_step() {
    let graph = graph();
    let (sink, whole) = graph.cell_sink(("a", (1, 2)));
    let (name, pair) = (sink.field(|it| &it.0, |it| &mut it.0), sink.field(|it| &it.1, |it| &mut it.1));
    let (left, right) = (pair.field(|it| &it.0, |it| &mut it.0), pair.field(|it| &it.1, |it| &mut it.1));
    let (steps, right_steps) = (hear(&whole.updates()), hear(&right.cell().updates()));
    graph.transaction(|| {
        name.send("b");
        left.send(10);
        left.update(|left| *left += 1);
    });
    assert_eq!(steps.take(), [("b", (11, 2))]);
    assert!(right_steps.nothing());
}

#[test]
fn threads_that_write_different_fields_lose_nothing() {
    let graph = graph();
    let (sink, whole) = graph.cell_sink([0; 2]);
    thread::scope(|threads| {
        for place in 0..2 {
            let field = sink.field(move |it| &it[place], move |it| &mut it[place]);
            threads.spawn(move || (0..1000).for_each(|_| field.update(|count| *count += 1)));
        }
    });
    assert_eq!(whole.sample(), [1000; 2]);
}

#[test]
fn a_projection_keeps_its_own_value_while_the_part_is_equal() {
    let graph = graph();
    let first = Arc::new("a");
    let (sink, whole) = graph.cell_sink((first.clone(), 0));
    let part = whole.project(|it| &it.0);
    sink.send((Arc::new("a"), 1));
    assert!(Arc::ptr_eq(&part.sample(), &first));
    sink.send((Arc::new("b"), 1));
    assert_eq!(*part.sample(), "b");
}

#[test]
fn dedup_by_compares_the_last_value_that_passed_with_the_new_one() {
    let graph = graph();
    let (sink, cell) = graph.cell_sink(0);
    let rose_little = |old: &i32, new: &i32| new - old < 3;
    let (of_cell, of_stream) =
        (hear_cell(&cell.dedup_by(rose_little)), hear(&cell.updates().dedup_by(rose_little).map(unlucky)));
    [1, 2, 3, 4, 5].into_iter().for_each(|number| sink.send(number));
    assert_eq!(panic_of(|| sink.send(13)), "unlucky");
    sink.send(7);
    assert_eq!((of_cell.take(), of_stream.take()), (vec![0, 3, 7], vec![1, 4, 7]));
}

#[test]
fn writes_to_a_field_with_its_own_send_add_up_in_one_transaction() {
    let graph = graph();
    let (edit, rows) = graph.table_sink([(1, (0, 0))]);
    let row = seltzer::Field::new(&rows.get(1).map(|row| row.unwrap()), move |row| edit.insert(1, row));
    let (left, right) = (row.field(|it| &it.0, |it| &mut it.0), row.field(|it| &it.1, |it| &mut it.1));
    let changes = hear(&row.cell().updates());
    graph.transaction(|| {
        left.send(1);
        right.send(2);
    });
    assert_eq!(changes.take(), [(1, 2)]);
}

#[test]
fn a_write_that_was_refused_or_rolled_back_is_not_the_start_of_the_next() {
    let graph = graph();
    let (set, number) = graph.cell_sink(0);
    let (_fails_at_13, set_directly) = (number.map(unlucky), set.clone());
    let field = seltzer::Field::new(&number, move |number| {
        if number < 100 {
            set.send(number);
        }
    });
    panic_of(|| field.send(13));
    graph.read(|| {
        field.update(|number| *number += 100);
        field.update(|number| *number += 1);
    });
    assert_eq!(number.sample(), 1);

    graph.post(move || {
        field.send(2);
        set_directly.send(50);
        field.update(|number| *number += 1);
    });
    assert_eq!(number.sample(), 51);
}
