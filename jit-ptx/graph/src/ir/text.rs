//! The text form. Each line is `%id = Operation data... ( inputs ) -> successors : stamp`, and the last three parts
//! are left out when they are empty. `_` is an absent input, and `#` starts a comment.

use std::fmt::Write;

use hashbrown::HashMap;

use super::words::{Spelled, Words};
use super::{Edges, Graph, NodeId, Op, Stamp};

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("line {line}: {problem}")]
pub struct ParseError {
    pub line: usize,
    pub problem: String,
}

struct Line<'a> {
    name: &'a str,
    op: Op,
    inputs: Vec<&'a str>,
    successors: Vec<&'a str>,
    stamp: Stamp,
}

impl<'a> Line<'a> {
    fn read(words: &mut Words<'a>) -> Result<Self, &'static str> {
        let name = words.next().filter(|name| name.starts_with('%')).ok_or("expected a node such as %1")?;
        words.next_if_eq(&"=").ok_or("expected =")?;
        let op = Op::read(words).ok_or("expected an operation and its data")?;
        let nodes = |words: &mut Words<'a>| {
            std::iter::from_fn(|| words.next_if(|word| word.starts_with(['%', '_']))).collect::<Vec<_>>()
        };
        let (mut inputs, mut successors) = (Vec::new(), Vec::new());
        if words.next_if_eq(&"(").is_some() {
            inputs = nodes(words);
            words.next_if_eq(&")").ok_or("expected )")?;
        }
        if words.next_if_eq(&"->").is_some() {
            successors = nodes(words);
        }
        let stamp = match words.next_if_eq(&":") {
            Some(_) => read_stamp(words).ok_or("expected a stamp")?,
            None => implied_stamp(&op),
        };
        words.next().map_or(Ok(Self { name, op, inputs, successors, stamp }), |_| Err("expected the end of the line"))
    }
}

fn implied_stamp(op: &Op) -> Stamp {
    if let Op::Constant { value } = op { Stamp::of_constant(*value) } else { Stamp::Void }
}

/// The name of a type alone stands for any value of it.
fn read_stamp(words: &mut Words<'_>) -> Option<Stamp> {
    if words.clone().count() == 1 && words.peek() != Some(&"Null") {
        Spelled::read(words).map(Stamp::any)
    } else {
        Stamp::read(words)
    }
}

impl Graph {
    /// One node's line.
    pub fn node_to_text(&self, node: NodeId) -> String {
        let mut out = format!("{node:?} =");
        self.op(node).write(&mut out);
        for (open, edges, close) in [(" (", self.inputs(node), " )"), (" ->", self.successors(node), "")] {
            if !edges.is_empty() {
                out.push_str(open);
                edges.iter().for_each(|edge| _ = write!(out, " {edge:?}"));
                out.push_str(close);
            }
        }
        let stamp = self.stamp(node);
        if stamp != implied_stamp(self.op(node)) {
            out.push_str(" :");
            if stamp == Stamp::any(stamp.ty()) { stamp.ty().write(&mut out) } else { stamp.write(&mut out) }
        }
        out
    }

    pub fn to_text(&self) -> String {
        self.nodes().map(|node| self.node_to_text(node) + "\n").collect()
    }

    /// Reads the text form. Nodes may have any names, and are numbered in the order of their lines.
    pub fn parse(name: &str, text: &str) -> Result<Graph, ParseError> {
        let mut graph = Graph::new(name);
        let mut ids = HashMap::<_, _>::from([("_", NodeId::ABSENT)]);
        let mut lines = Vec::new();
        for (number, text) in (1..).zip(text.lines()) {
            let error = |problem: &str| ParseError { line: number, problem: problem.into() };
            let mut words = text.split('#').next().unwrap_or("").split_whitespace().peekable();
            if words.peek().is_some() {
                let line = Line::read(&mut words).map_err(error)?;
                let node = graph.add_without_search(line.op.clone(), &[], line.stamp);
                if ids.insert(line.name, node).is_some() {
                    return Err(error("the node is defined twice"));
                }
                lines.push((number, node, line));
            }
        }
        for (number, node, line) in lines {
            let error = |problem| ParseError { line: number, problem };
            let find = |name: &&str| ids.get(name).copied().ok_or_else(|| error(format!("{name} is not defined")));
            for input in &line.inputs {
                graph.push_input(node, find(input)?);
            }
            let mut successors = Edges::new();
            for name in &line.successors {
                successors.push(find(name)?.present().filter(|&s| graph.predecessor(s).is_none()).ok_or_else(
                    || error(format!("{name} cannot be a successor: it is absent or has a predecessor")),
                )?);
                graph.set_successors(node, &successors);
            }
        }
        Ok(graph)
    }
}
