//! A picture of a graph, in Graphviz's DOT language.

use std::fmt::{self, Write};

use indexmap::IndexMap;

use super::Graph;
use crate::engine::{NodeInfo, Wiring};

impl Graph {
    /// Returns a picture of every live node, in Graphviz's DOT language. Render it with `dot -Tsvg graph.dot >
    /// graph.svg`.
    ///
    /// Arrows point in the direction in which values flow. So a node is kept alive by its handles and by the nodes that
    /// it points to. If a node has a handle that none of your variables accounts for, that handle is in a closure or a
    /// value.
    ///
    /// | in the picture | meaning |
    /// | --- | --- |
    /// | a rounded box, a square box, a folded corner | a stream, a cell, a listener |
    /// | a node's text | its [name](crate::Stream::named), its kind and, in a debug build, the line that made it |
    /// | shading | the node has handles, and its text says how many. A sink counts as a handle |
    /// | a solid arrow | a firing of the source runs the target |
    /// | a bold arrow, "follows" | an input that can change, such as the one that a switch has chosen |
    /// | a dashed arrow, "delayed" | a firing reaches the target's output only in a later transaction |
    /// | a dotted arrow, "reads" | the target reads the cell's value from before the transaction |
    /// | a frame | a scope |
    /// | gray, "disconnected" | the node's scope has closed, but something still holds the node |
    #[track_caller]
    pub fn to_dot(&self) -> String {
        Picture(self.0.enter(|core| core.describe_nodes())).to_string()
    }
}

struct Picture(Vec<NodeInfo>);

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "digraph seltzer {{")?;
        writeln!(f, "  graph [fontname=\"sans-serif\", fontsize=11, color=gray60, labeljust=l];")?;
        writeln!(f, "  node [fontname=\"sans-serif\", fontsize=11, shape=box];")?;
        writeln!(f, "  edge [fontname=\"sans-serif\", fontsize=9];")?;
        let mut scopes: IndexMap<_, Vec<usize>> = IndexMap::new();
        for (index, node) in self.0.iter().enumerate() {
            scopes.entry(node.scope).or_default().push(index);
        }
        for (number, (scope, members)) in scopes.iter().enumerate() {
            if scope.is_some() {
                writeln!(f, "  subgraph cluster_{number} {{\n  label=\"scope\";")?;
            }
            members.iter().try_for_each(|&index| draw_node(f, index, &self.0[index]))?;
            if scope.is_some() {
                writeln!(f, "  }}")?;
            }
        }
        for (target, node) in self.0.iter().enumerate() {
            for (source, wiring) in &node.inputs {
                let look = match wiring {
                    Wiring::Trigger | Wiring::Soft | Wiring::Weak => "",
                    Wiring::Follow | Wiring::Member => " [style=bold, label=\" follows\"]",
                    Wiring::Late => " [style=dashed, label=\" delayed\"]",
                    Wiring::Read => " [style=dotted, label=\" reads\"]",
                };
                writeln!(f, "  n{source} -> n{target}{look};")?;
            }
        }
        writeln!(f, "}}")
    }
}

fn draw_node(f: &mut fmt::Formatter<'_>, index: usize, node: &NodeInfo) -> fmt::Result {
    write!(f, "  n{index} [label=\"")?;
    if let Some(name) = node.name {
        write!(f, "{}\\n", Text(name))?;
    }
    f.write_str(node.kind)?;
    if let Some(place) = node.made_at {
        write!(f, "\\n{}:{}", Text(place.file()), place.line())?;
    }
    match node.handles {
        0 => {}
        _ if node.is_detached => f.write_str("\\ndetached")?,
        1 => f.write_str("\\n1 handle")?,
        handles => write!(f, "\\n{handles} handles")?,
    }
    if !node.is_connected {
        f.write_str("\\ndisconnected")?;
    }
    let style = if node.is_cell || node.is_listener { "filled" } else { "filled,rounded" };
    let fill = if node.handles > 0 { "#ffe9b3" } else { "white" };
    let shape = if node.is_listener { ", shape=note" } else { "" };
    let faded = if node.is_connected { "" } else { ", color=gray60, fontcolor=gray40" };
    writeln!(f, "\", style=\"{style}\", fillcolor=\"{fill}\"{shape}{faded}];")
}

/// Escapes text for a quoted label, in which Graphviz would otherwise interpret backslashes and entities.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '"' | '\\' => write!(f, "\\{character}"),
            '&' => f.write_str("&amp;"),
            '\n' => f.write_str("\\n"),
            _ if character.is_control() => write!(f, "\\{}", character.escape_default()),
            _ => f.write_char(character),
        })
    }
}
