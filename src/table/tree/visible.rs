//! The lines of a tree view.

use std::sync::Arc;

use super::{
    Tree,
    forest::Forest,
    lines::{Line, LineEditor, Outline},
};
use crate::{
    Value,
    engine::{
        Core, Input,
        When::{self, After, Before},
    },
    table::{
        Key, Table,
        layout::{Change, Shape},
        node::Rule,
        stage::{Shared, Stage},
        storage::{Journal, Sequence, Slot},
    },
};

/// One line of a tree view. Made by [`Tree::visible`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Branch<V> {
    /// The row's value.
    pub value: V,
    /// How many ancestors the row has, which is how far to indent it.
    pub depth: usize,
    /// Whether the row has any children, even hidden ones.
    pub has_children: bool,
    /// Whether the row's key is in the table of expanded keys. That can be true of a row with no children.
    pub is_expanded: bool,
}

impl<V> Branch<V> {
    fn new(value: V, line: Line) -> Self {
        Self { value, depth: line.depth, has_children: line.has_children, is_expanded: line.is_expanded }
    }

    fn line(&self) -> Line {
        Line { depth: self.depth, has_children: self.has_children, is_expanded: self.is_expanded }
    }
}

impl<K: Key, V: Value> Tree<K, V> {
    /// The lines of a tree view, depth first: the roots, at depth 0, and the children of each line whose key is in
    /// `expanded`.
    ///
    /// A key in `expanded` need not be shown, or even be in the table. So a folder that is closed and opened again shows
    /// its subfolders as they were.
    ///
    /// A line is touched when its row is, or when another field of its [`Branch`] changes. Opening, closing or moving a
    /// folder costs time for the lines below it, and none for the rows that are hidden there. Each line keeps a clone of
    /// its row's value.
    ///
    /// This example joins the lines on screen with the totals of a [`roll_up`](Self::roll_up).
    ///
    /// ```
    /// use seltzer::Graph;
    ///
    /// #[derive(Clone)]
    /// struct Task { parent: Option<u32>, title: &'static str, hours: u32 }
    ///
    /// let graph = Graph::new();
    /// let (edit, tasks) = graph.table_sink([
    ///     (1, Task { parent: None, title: "Website", hours: 0 }),
    ///     (2, Task { parent: Some(1), title: "Texts", hours: 5 }),
    /// ]);
    /// let (open, expanded) = graph.table_sink([]);
    ///
    /// let tree = tasks.sort_by_key(|_, task| task.title).tree(|_, task| task.parent);
    /// let totals = tree.roll_up(|_, task| task.hours, |a, b| a + b);
    /// let on_screen = tree.visible(&expanded).window(&graph.constant(0..50));
    /// let labels = on_screen.join(&totals, |id, _| Some(*id), |_, line, hours| {
    ///     format!("{}{}: {} h", "  ".repeat(line.depth), line.value.title, hours.unwrap_or(&0))
    /// });
    ///
    /// open.insert(1, ());
    /// edit.insert(3, Task { parent: Some(1), title: "Design", hours: 8 });
    /// let labels: Vec<String> = labels.sample().into_iter().map(|(_, label)| label).collect();
    /// assert_eq!(labels, ["Website: 13 h", "  Design: 8 h", "  Texts: 5 h"]);
    /// ```
    #[track_caller]
    #[doc(alias = "flatten", alias = "lines")]
    pub fn visible(&self, expanded: &Table<K, ()>) -> Table<K, Branch<V>> {
        let engine = self.table.engine();
        let rule = Visible {
            input: self.table.stage.clone(),
            forest: self.forest.clone(),
            expanded: expanded.stage.clone(),
            siblings: Sequence::default(),
        };
        let stage = self.table.stage.with_new_values(engine, Shape::Ordered);
        Table::build(engine, (self.table.node.trigger(), expanded.node.trigger()), stage, rule)
    }
}

struct Visible<K, V> {
    input: Arc<Stage<K, V>>,
    forest: Shared<Forest<K>>,
    expanded: Arc<Stage<K, ()>>,
    /// See [`LineEditor::siblings`].
    siblings: Sequence,
}

impl<K: Key, V: Value> Rule for Visible<K, V> {
    type Inputs = (Input<()>, Input<()>);
    type Key = K;
    type Value = Branch<V>;
    const KIND: &'static str = "tree visible";

    fn start(&mut self, core: &Core, (tree, expanded): &Self::Inputs, out: &Stage<K, Branch<V>>) -> Option<()> {
        tree.value(Before).and(expanded.value(Before))?;
        let (rows, expanded, forest) = (self.input.view(core), self.expanded.view(core), self.forest.get(core));
        let outline = Outline {
            parents: &forest.parents(),
            children: &forest.children(),
            order: rows.layout.wider_order(core),
            is_expanded: &|slot| expanded.find(rows.keys.at(slot), Before).is_some(),
            when: Before,
        };
        let (lines, siblings) = outline.first_lines(rows.layout.members(core, Before), |slot, line| {
            let branch = Branch::new(rows.values.at(slot, Before).clone(), line);
            out.values(core).borrow_mut().load(slot, branch);
        });
        *out.layout(core).own_order().borrow_mut() = lines;
        self.siblings = siblings;
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Self::Inputs, out: &Stage<K, Branch<V>>) {
        let (rows, expanded, forest) = (self.input.view(core), self.expanded.view(core), self.forest.get(core));
        let (layout, branches) = (out.layout(core), out.values(core));
        let old_line = |slot: Slot| branches.borrow().get(slot, Before).map(Branch::line);

        // The lines that are opened (true) or closed (false).
        let mut toggled = Journal::default();
        for change in expanded.layout.changes().iter().filter(|change| change.was != change.is) {
            if let Some(slot) = rows.find(expanded.keys.at(change.slot), After).filter(|slot| old_line(*slot).is_some())
            {
                toggled.push(slot, change.is);
            }
        }
        let is_expanded = |slot| match (toggled.get(slot), old_line(slot)) {
            (Some(is_expanded), _) => *is_expanded,
            (None, Some(line)) => line.is_expanded,
            (None, None) => expanded.find(rows.keys.at(slot), After).is_some(),
        };
        let outline = Outline {
            parents: &forest.parents(),
            children: &forest.children(),
            order: rows.layout.wider_order(core),
            is_expanded: &is_expanded,
            when: After,
        };
        let editor = LineEditor::new(&outline, &old_line, layout.own_order(), &mut self.siblings);

        for (slot, outcome) in editor.apply(rows.layout, toggled.entries()) {
            let old = old_line(slot);
            let is_given_a_value = || rows.layout.change_of(slot).is_some_and(|change| change.touched);
            let touched = old != outcome.line || is_given_a_value();
            if touched {
                let branch = outcome.line.map(|line| Branch::new(rows.values.at(slot, After).clone(), line));
                branches.borrow_mut().set(slot, branch);
            }
            let change = Change { touched, moved: outcome.is_placed, ..Change::none(slot) };
            layout.record(change.in_subset(old.is_some(), outcome.line.is_some()));
        }
    }

    fn settle(&mut self, _: &Core, keep: When) {
        self.siblings.settle(keep);
    }
}
