//! What trees mean: plain functions of all the rows.

use std::collections::BTreeMap;

use super::{
    functions::{line_number, parent, sum, weight},
    program::{Row, TreeShape},
};

pub struct TreeModel<'a> {
    rows: &'a [Row],
    parents: BTreeMap<u32, Option<u32>>,
}

impl<'a> TreeModel<'a> {
    pub fn new(rows: &'a [Row], shape: TreeShape) -> Self {
        Self { rows, parents: rows.iter().map(|&(key, value)| (key, parent(shape, key, value))).collect() }
    }

    /// The keys from a row up to its root, or `None` if the row is missing or detached.
    pub fn path(&self, key: u32) -> Option<Vec<u32>> {
        let mut path = vec![key];
        while let Some(parent) = *self.parents.get(path.last()?)? {
            if path.contains(&parent) {
                return None;
            }
            path.push(parent);
        }
        Some(path)
    }

    pub fn roll_up(&self) -> Vec<Row> {
        let mut totals = BTreeMap::new();
        for (key, value) in self.rows {
            for ancestor in self.path(*key).unwrap_or_default() {
                let total = totals.entry(ancestor).or_default();
                *total = sum(total, &weight(key, value));
            }
        }
        self.rows.iter().filter_map(|row| Some((row.0, *totals.get(&row.0)?))).collect()
    }

    pub fn visible(&self, is_expanded: &dyn Fn(u32) -> bool) -> Vec<Row> {
        let mut children = BTreeMap::<_, Vec<Row>>::new();
        self.rows.iter().for_each(|row| children.entry(self.parents[&row.0]).or_default().push(*row));
        lines_below(None, 0, &children, is_expanded)
    }
}

fn lines_below(
    parent: Option<u32>,
    depth: usize,
    children: &BTreeMap<Option<u32>, Vec<Row>>,
    is_expanded: &dyn Fn(u32) -> bool,
) -> Vec<Row> {
    let mut lines = Vec::new();
    for &(key, value) in children.get(&parent).into_iter().flatten() {
        lines.push((key, line_number(value, depth, children.contains_key(&Some(key)), is_expanded(key))));
        if is_expanded(key) {
            lines.extend(lines_below(Some(key), depth + 1, children, is_expanded));
        }
    }
    lines
}
