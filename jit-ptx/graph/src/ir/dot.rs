//! A graph in the language of Graphviz.

use std::fmt::Write;

use super::{Graph, NodeId, OpKind};

impl Graph {
    /// Control flows down the red edges, and values along the blue ones. A constant is drawn beside each of its
    /// usages, and what only deoptimisation reads is left out: either would tie every part of the picture to the rest.
    pub fn to_dot(&self) -> String {
        let mut out = String::from("digraph {\n  node [shape=box, style=filled, fontname=monospace, fontsize=10];\n");
        let is_constant = |node| self.op(node).kind() == OpKind::Constant;
        for node in self.nodes().filter(|&node| !self.op(node).describes_state() && !is_constant(node)) {
            let op = self.op(node);
            let colour = if op.begins_block() || op.ends_block() {
                "#f6c9b8"
            } else if op.is_fixed() {
                "#fbe7b2"
            } else {
                "#cfe6f5"
            };
            _ = writeln!(out, "  \"{node:?}\" [label={}, fillcolor=\"{colour}\"];", self.label(node));
            for successor in self.successors(node).iter().filter_map(|successor| successor.present()) {
                _ = writeln!(out, "  \"{node:?}\" -> \"{successor:?}\" [color=firebrick, penwidth=2, weight=10];");
            }
            for (index, &input) in self.inputs(node).iter().enumerate() {
                if input.present().is_none_or(|input| self.op(input).describes_state()) {
                    continue;
                }
                let mut from = format!("{input:?}");
                if is_constant(input) {
                    from = format!("{node:?}.{index}");
                    _ = writeln!(out, "  \"{from}\" [label={}, shape=plain, style=solid];", self.label(input));
                }
                let style = match op.kind() {
                    OpKind::Loop if index > 0 => "color=firebrick, style=dashed, constraint=false",
                    OpKind::Loop | OpKind::Merge => "color=firebrick, penwidth=2, weight=10",
                    OpKind::Phi if index == 0 => "color=gray, style=dotted",
                    _ => "color=steelblue",
                };
                _ = writeln!(out, "  \"{from}\" -> \"{node:?}\" [{style}];");
            }
        }
        out + "}\n"
    }

    /// The node's line of the text form, as a quoted string that is broken into short lines.
    fn label(&self, node: NodeId) -> String {
        const WIDTH: usize = 40;
        let (mut label, mut column) = (String::new(), 0);
        for word in self.node_to_text(node).split(' ') {
            if column > 0 && column + word.len() > WIDTH {
                label += "\\n";
                column = 0;
            }
            _ = write!(label, "{} ", word.replace('\\', "\\\\").replace('"', "\\\""));
            column += word.len() + 1;
        }
        format!("\"{label}\"")
    }
}
