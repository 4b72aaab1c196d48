//! Programs' tables and edits in the library.

use seltzer::{Cell, Graph, Scope, StreamSink, Table, TableSink, table::Edit};

use super::{
    functions::*,
    program::{Definition, Operator, Step},
};

pub type Numbers = Table<u32, i64>;

#[derive(Clone)]
pub enum Editor {
    None,
    Sink(TableSink<u32, i64>),
    Stream(StreamSink<Edit<u32, i64>>),
}

#[derive(Clone)]
pub struct Built {
    pub table: Numbers,
    pub editor: Editor,
    pub scope: Scope,
}

pub fn build(graph: &Graph, definition: &Definition, tables: &[Built], knobs: &[Cell<u32>]) -> Built {
    let scope = graph.scope();
    let (editor, table) = scope.build(|| match definition.operator {
        Operator::Sink(ref rows) => {
            let (sink, table) = graph.table_sink(rows.clone());
            (Editor::Sink(sink), table)
        }
        Operator::FromStream(ref rows) => {
            let (sink, edits) = graph.stream_sink_with(Edit::then);
            (Editor::Stream(sink), edits.to_table(rows.clone()))
        }
        _ => (Editor::None, derive(definition, tables, knobs)),
    });
    Built { table, editor, scope }
}

fn derive(definition: &Definition, tables: &[Built], knobs: &[Cell<u32>]) -> Numbers {
    let input = &tables[definition.input].table;
    let groups = || input.group_by(|_, value| group(*value));
    let tree = |shape| input.tree(move |key, value| parent(shape, *key, *value));
    match definition.operator {
        Operator::Sink(_) | Operator::FromStream(_) => unreachable!("sources have no input"),
        Operator::FromCell { knob } => knobs[knob].to_table(|setting| answer(*setting)),
        Operator::Filter => input.filter(|key, value| keeps(1, *key, *value)),
        Operator::FilterWith { knob } => {
            input.filter_with(&knobs[knob], |setting, key, value| keeps(*setting, *key, *value))
        }
        Operator::FilterNarrowing { knob } => {
            input.filter_narrowing(&knobs[knob], narrows, |setting, key, value| matches(*setting, *key, *value))
        }
        Operator::Map => input.map(|_, value| halve(0, *value)),
        Operator::FilterMap => input.filter_map(|key, value| score(2, *key, *value)),
        Operator::FilterMapWith { knob } => {
            input.filter_map_with(&knobs[knob], |setting, key, value| score(*setting, *key, *value))
        }
        Operator::Dedup => input.dedup(),
        Operator::SortByKey { classes } => input.sort_by_key(move |_, value| class(classes, *value)),
        Operator::SortBy { classes } => input.sort_by(move |a, b| class(classes, *a.1).cmp(&class(classes, *b.1))),
        Operator::SortWith { knob } => {
            input.sort_with(&knobs[knob], |setting, a, b| compare(*setting, (*a.0, *a.1), (*b.0, *b.1)))
        }
        Operator::Reverse => input.reverse(),
        Operator::Window { knob, scale } => input.window(&knobs[knob].map(move |setting| positions(*setting, scale))),
        Operator::Join { other } => input.join(
            &tables[other].table,
            |_, value| reference(*value),
            |_, value, other| joined(*value, other.copied()),
        ),
        Operator::GroupCount => groups().count().map(|_, count| *count as i64),
        Operator::GroupFold => groups().fold(0, add, |total, _, value| *total -= value),
        Operator::Group(wanted) => groups().get(wanted),
        Operator::PerRow => input.per_row(|_, value| value.map(|value| (tick(), *value).1).sample()),
        Operator::FlattenRows { knob } => {
            let knob = knobs[knob].clone();
            input.per_row(move |_, value| value.lift(&knob, |value, setting| halve(*setting, *value))).flatten()
        }
        Operator::FlattenOther { other } => {
            let cells: Vec<_> =
                (0..4).map(|key| tables[other].table.get(key).map(|value| value.unwrap_or(0))).collect();
            input.map(move |_, value| cells[group(*value) as usize].clone()).flatten()
        }
        Operator::Switch { knob, other } => {
            let choices = [input.clone(), tables[other].table.clone()];
            knobs[knob].map(move |setting| choices[*setting as usize % 2].clone()).switch()
        }
        Operator::Overlay { other } => {
            input.overlay(&tables[other].table.map(|key, value| edit(&pending_steps(*key, *value))))
        }
        Operator::Union { other } => input.union(&tables[other].table, |_, own, other| joined(*own, Some(*other))),
        Operator::FlatMap => with_plain_keys(&below(input, KEYS).flat_map(|_, value| parts(*value)), 3),
        Operator::Concat { choices } => {
            let choices = choices.map(|index| below(&tables[index].table, INNER_KEYS));
            let chosen = below(input, OUTER_KEYS).map(move |_, value| choices[class(2, *value) as usize].clone());
            with_plain_keys(&chosen.concat(), INNER_KEYS)
        }
        Operator::ConcatGroups => {
            let groups = groups();
            with_plain_keys(&groups.count().per_row(move |group, _| groups.get(*group)).concat(), 0)
        }
        Operator::GroupReduce => groups().reduce(weight, sum),
        Operator::Visible { shape, other, is_inverse } => {
            let mut expanded = tables[other].table.map(|_, _| ());
            if is_inverse {
                let (_, all) = input.graph().table_sink((0..KEYS).map(|key| (key, ())));
                let marked = all.join(&expanded, |key, ()| Some(*key), |_, (), listed| listed.is_some());
                expanded = marked.filter_map(|_, is_listed| (!is_listed).then_some(()));
            }
            let lines = tree(shape).visible(&expanded);
            lines.map(|_, line| line_number(line.value, line.depth, line.has_children, line.is_expanded))
        }
        Operator::RollUp(shape) => tree(shape).roll_up(weight, sum),
        Operator::Detached(shape) => tree(shape).detached(),
    }
}

fn below(table: &Numbers, end: u32) -> Numbers {
    table.filter(move |key, _| *key < end)
}

/// The same rows, in the same order and touched alike, with each pair of keys made into one number.
///
/// No operator changes keys, so this overlays an empty table with an edit that inserts each row.
fn with_plain_keys(table: &Table<(u32, u32), i64>, scale: u32) -> Numbers {
    let (_, empty) = table.graph().table_sink([]);
    empty.overlay(&table.map(move |(outer, inner), value| Edit::new().insert(outer * scale + inner, *value)))
}

pub fn add(total: &mut i64, _: &u32, value: &i64) {
    tick();
    *total += value;
}

impl Editor {
    pub fn send(&self, steps: &[Step]) {
        match (self, steps) {
            (Editor::Sink(sink), &[Step::Insert((key, value))]) => sink.insert(key, value),
            (Editor::Sink(sink), &[Step::Add(key, more)]) => sink.update(key, move |value| add(value, &key, &more)),
            (Editor::Sink(sink), &[Step::Remove(key)]) => sink.remove(key),
            // While the rows are lent, which makes the edit wait for propagation.
            (Editor::Sink(sink), [_, _]) => sink.table().with(|_| sink.send(edit(steps))),
            (Editor::Sink(sink), _) => sink.send(edit(steps)),
            (Editor::Stream(sink), _) => sink.send(edit(steps)),
            (Editor::None, _) => unreachable!("only sources are edited"),
        }
    }
}

fn edit(steps: &[Step]) -> Edit<u32, i64> {
    steps.iter().cloned().fold(Edit::new(), |edit, step| match step {
        Step::Insert((key, value)) => edit.insert(key, value),
        Step::Extend(rows) => edit.extend(rows),
        Step::Add(key, more) => edit.update(key, move |value| add(value, &key, &more)),
        Step::Remove(key) => edit.remove(key),
        Step::Retain(divisor) => edit.retain(move |_, value| class(divisor, *value) != 0),
        Step::MoveBefore(key, other) => edit.move_before(key, other),
        Step::MoveTo(key, position) => edit.move_to(key, position),
        Step::Clear => edit.clear(),
        Step::Replace(rows) => edit.replace(rows),
    })
}
