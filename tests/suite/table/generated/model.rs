//! What tables mean: each operator is a plain function of whole vectors.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    functions::*,
    program::{Action, Definition, KNOBS, Operator, Row, Step},
    tree_model::TreeModel,
};

pub type Keys = BTreeSet<u32>;

#[derive(Clone, Default)]
pub struct State {
    pub rows: Vec<Row>,
    /// By the last instant.
    pub touched: Keys,
}

#[derive(Clone, Default)]
pub struct Model {
    pub definitions: Vec<Definition>,
    pub tables: Vec<State>,
    pub closed: BTreeSet<usize>,
    pub knobs: [u32; KNOBS],
    pub turned: [bool; KNOBS],
}

pub fn find(rows: &[Row], key: u32) -> Option<usize> {
    rows.iter().position(|row| row.0 == key)
}

pub fn value_of(rows: &[Row], key: u32) -> Option<i64> {
    rows.iter().find(|row| row.0 == key).map(|row| row.1)
}

pub fn keys_of(rows: &[Row]) -> Keys {
    rows.iter().map(|row| row.0).collect()
}

/// `given` collects the keys that get a value.
fn apply(step: &Step, rows: &mut Vec<Row>, given: &mut Keys) {
    match *step {
        Step::Insert(row) => {
            given.insert(row.0);
            match find(rows, row.0) {
                Some(at) => rows[at] = row,
                None => rows.push(row),
            }
        }
        Step::Extend(ref more) => more.iter().for_each(|row| apply(&Step::Insert(*row), rows, given)),
        Step::Add(key, more) => {
            _ = value_of(rows, key).map(|value| apply(&Step::Insert((key, value + more)), rows, given))
        }
        Step::Remove(key) => rows.retain(|row| row.0 != key),
        Step::Retain(divisor) => rows.retain(|row| row.1 % divisor != 0),
        Step::MoveBefore(key, None) => apply(&Step::MoveTo(key, usize::MAX), rows, given),
        Step::MoveBefore(key, Some(other)) => {
            if let Some((from, to)) = find(rows, key).zip(find(rows, other)) {
                apply(&Step::MoveTo(key, to - usize::from(from < to)), rows, given);
            }
        }
        Step::MoveTo(key, to) => {
            if let Some(row) = find(rows, key).map(|from| rows.remove(from)) {
                rows.insert(to.min(rows.len()), row);
            }
        }
        Step::Clear => rows.clear(),
        Step::Replace(ref wanted) => {
            let mut new = Vec::new();
            apply(&Step::Extend(wanted.clone()), &mut new, &mut Keys::new());
            given.extend(new.iter().filter(|row| !rows.contains(row)).map(|row| row.0));
            *rows = new;
        }
    }
}

/// For each key that an overlay's edits name, the keys of those edits, in order.
fn edits_by_key(edits: &[Row]) -> BTreeMap<u32, Vec<u32>> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for &(edit, value) in edits {
        let named = pending_steps(edit, value).into_iter().flat_map(|step| match step {
            Step::Insert((key, _)) | Step::Add(key, _) | Step::Remove(key) => vec![key],
            Step::Extend(rows) => rows.iter().map(|row| row.0).collect(),
            _ => unreachable!("an overlay takes no other steps"),
        });
        named.for_each(|key| by_key.entry(key).or_default().push(edit));
    }
    by_key
}

impl Model {
    /// Adds a table, as of the last instant.
    pub fn define(&mut self, definition: Definition) {
        let mut state = State::default();
        if let Operator::Sink(rows) | Operator::FromStream(rows) = &definition.operator {
            apply(&Step::Extend(rows.clone()), &mut state.rows, &mut Keys::new());
        }
        self.definitions.push(definition);
        self.tables.push(state);
        let index = self.tables.len() - 1;
        self.tables[index].rows = self.evaluate(index, self, &[]).0;
    }

    /// The model after one instant.
    pub fn after(&self, actions: &[Action]) -> Self {
        let mut next = Self { turned: [false; KNOBS], ..self.clone() };
        for action in actions {
            if let Action::Turn(knob, setting) = *action {
                (next.knobs[knob], next.turned[knob]) = (setting, true);
            }
        }
        for (index, old) in self.tables.iter().enumerate() {
            let is_closed = self.closed.contains(&index);
            let (rows, given) =
                if is_closed { (old.rows.clone(), Keys::new()) } else { next.evaluate(index, self, actions) };
            let (before, after) = (keys_of(&old.rows), keys_of(&rows));
            next.tables[index] = State { rows, touched: &(&before ^ &after) | &(&given & &after) };
        }
        next
    }

    /// A table's rows, from its inputs here, and which keys are given a value if they stay.
    fn evaluate(&self, index: usize, before: &Self, actions: &[Action]) -> (Vec<Row>, Keys) {
        let (definition, old) = (&self.definitions[index], &before.tables[index].rows);
        let State { rows: input, touched } = &self.tables[definition.input];
        let (mut rows, mut given) = (input.clone(), touched.clone());
        let filter_map = |f: &dyn Fn(u32, i64) -> Option<i64>| {
            input.iter().filter_map(|&(key, value)| Some((key, f(key, value)?))).collect::<Vec<Row>>()
        };
        let totals = |weight: fn(i64) -> i64| {
            let mut totals = BTreeMap::new();
            input.iter().for_each(|row| *totals.entry(group(row.1)).or_default() += weight(row.1));
            Vec::from_iter(totals)
        };
        let differing = |rows: &[Row]| rows.iter().filter(|row| !old.contains(row)).map(|row| row.0).collect::<Keys>();
        let old_input = &before.tables[definition.input];
        let touched_groups = || {
            let both = input.iter().chain(&old_input.rows);
            both.filter(|row| touched.contains(&row.0)).map(|row| group(row.1)).collect::<Keys>()
        };
        match definition.operator {
            Operator::Sink(_) | Operator::FromStream(_) => {
                (rows, given) = (old.clone(), Keys::new());
                for action in actions {
                    match action {
                        Action::Edit(to, steps) if *to == index => {
                            steps.iter().for_each(|step| apply(step, &mut rows, &mut given))
                        }
                        _ => {}
                    }
                }
            }
            Operator::FromCell { knob } => {
                (rows, given) = (old.clone(), Keys::new());
                apply(&Step::Replace(answer(self.knobs[knob])), &mut rows, &mut given);
            }
            Operator::Filter => rows.retain(|row| keeps(1, row.0, row.1)),
            Operator::FilterWith { knob } => rows.retain(|row| keeps(self.knobs[knob], row.0, row.1)),
            Operator::FilterNarrowing { knob } => rows.retain(|row| matches(self.knobs[knob], row.0, row.1)),
            Operator::Map => rows = filter_map(&|_, value| Some(halve(0, value))),
            Operator::FilterMap => rows = filter_map(&|key, value| score(2, key, value)),
            Operator::FilterMapWith { knob } => {
                rows = filter_map(&|key, value| score(self.knobs[knob], key, value));
                given = if self.turned[knob] { keys_of(&rows) } else { given };
            }
            Operator::Dedup => given = differing(&rows),
            Operator::SortByKey { classes } | Operator::SortBy { classes } => {
                rows.sort_by_key(|row| class(classes, row.1))
            }
            Operator::SortWith { knob } => rows.sort_by(|a, b| compare(self.knobs[knob], *a, *b)),
            Operator::Reverse => rows.reverse(),
            Operator::Window { knob, scale } => {
                let wanted = positions(self.knobs[knob], scale);
                rows = rows.into_iter().take(wanted.end).skip(wanted.start).collect();
            }
            Operator::Join { other } => {
                let other = &self.tables[other];
                rows = filter_map(&|_, value| {
                    Some(joined(value, reference(value).and_then(|key| value_of(&other.rows, key))))
                });
                given.extend(
                    input
                        .iter()
                        .filter(|row| reference(row.1).is_some_and(|key| other.touched.contains(&key)))
                        .map(|row| row.0),
                );
            }
            Operator::GroupCount => {
                rows = totals(|_| 1);
                given = differing(&rows);
            }
            Operator::GroupFold => (rows, given) = (totals(|value| value), touched_groups()),
            Operator::Group(wanted) => rows.retain(|row| group(row.1) == wanted),
            Operator::PerRow => {
                (rows, given) = (filter_map(&|key, value| value_of(old, key).or(Some(value))), Keys::new())
            }
            Operator::FlattenRows { knob } => {
                rows = filter_map(&|_, value| Some(halve(self.knobs[knob], value)));
                given = if self.turned[knob] { keys_of(&rows) } else { given };
            }
            Operator::FlattenOther { other } => {
                let other = &self.tables[other];
                rows = filter_map(&|_, value| Some(value_of(&other.rows, group(value)).unwrap_or(0)));
                given.extend(input.iter().filter(|row| other.touched.contains(&group(row.1))).map(|row| row.0));
            }
            Operator::Switch { knob, other } => {
                let chosen = &self.tables[[definition.input, other][self.knobs[knob] as usize % 2]];
                (rows, given) = (
                    chosen.rows.clone(),
                    if self.turned[knob] { keys_of(&chosen.rows) } else { chosen.touched.clone() },
                );
            }
            Operator::Overlay { other } => {
                let (old_edits, edits) = (&before.tables[other], &self.tables[other]);
                for step in edits.rows.iter().flat_map(|row| pending_steps(row.0, row.1)) {
                    apply(&step, &mut rows, &mut Keys::new());
                }
                let (old_edits_of, edits_of) = (edits_by_key(&old_edits.rows), edits_by_key(&edits.rows));
                given.extend(keys_of(&rows).into_iter().filter(|key| {
                    let own = edits_of.get(key);
                    own != old_edits_of.get(key) || own.into_iter().flatten().any(|edit| edits.touched.contains(edit))
                }));
            }
            Operator::Union { other } => {
                let other = &self.tables[other];
                rows = filter_map(&|key, own| {
                    Some(value_of(&other.rows, key).map_or(own, |other| joined(own, Some(other))))
                });
                rows.extend(other.rows.iter().filter(|row| find(input, row.0).is_none()));
                given.extend(&other.touched);
            }
            Operator::FlatMap => {
                (rows, given) = (Vec::new(), Keys::new());
                for &(key, value) in input.iter().filter(|row| row.0 < KEYS) {
                    let made: Vec<_> = parts(value).into_iter().map(|part| (key * 3 + part.0, part.1)).collect();
                    given.extend(made.iter().map(|row| row.0).filter(|_| touched.contains(&key)));
                    apply(&Step::Extend(made), &mut rows, &mut Keys::new());
                }
            }
            Operator::Concat { choices } => {
                (rows, given) = (Vec::new(), Keys::new());
                for &(outer, value) in input.iter().filter(|row| row.0 < OUTER_KEYS) {
                    let is_replaced = value_of(&old_input.rows, outer).is_none_or(|old| old % 2 != value % 2);
                    let chosen = &self.tables[choices[value as usize % 2]];
                    for &(inner, value) in chosen.rows.iter().filter(|row| row.0 < INNER_KEYS) {
                        let key = outer * INNER_KEYS + inner;
                        rows.push((key, value));
                        given.extend((is_replaced || chosen.touched.contains(&inner)).then_some(key));
                    }
                }
            }
            Operator::ConcatGroups => rows.sort_by_key(|row| group(row.1)),
            Operator::GroupReduce => {
                let mut totals = BTreeMap::new();
                for (key, value) in input {
                    let total = totals.entry(group(*value)).or_default();
                    *total = sum(total, &weight(key, value));
                }
                (rows, given) = (Vec::from_iter(totals), touched_groups());
            }
            Operator::Visible { shape, other, is_inverse } => {
                let listed = keys_of(&self.tables[other].rows);
                let is_expanded =
                    |key| if is_inverse { key < KEYS && !listed.contains(&key) } else { listed.contains(&key) };
                rows = TreeModel::new(input, shape).visible(&is_expanded);
                given.extend(differing(&rows));
            }
            Operator::RollUp(shape) => {
                let (old_tree, tree) = (TreeModel::new(&old_input.rows, shape), TreeModel::new(input, shape));
                rows = tree.roll_up();
                given =
                    touched.iter().flat_map(|key| [old_tree.path(*key), tree.path(*key)]).flatten().flatten().collect();
            }
            Operator::Detached(shape) => {
                let tree = TreeModel::new(input, shape);
                rows.retain(|row| tree.path(row.0).is_none());
            }
        }
        (rows, given)
    }
}
