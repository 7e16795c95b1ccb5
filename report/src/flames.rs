//! The sampled stacks, merged by method.

use std::cmp::Reverse;
use std::collections::HashMap;

use cortado_api::Level;
use cortado_api::journal::{Records, Subject};
use maud::{Markup, html};

use crate::words::{percent, short_name};

pub const HINT: &str = "Callers stand above callees, and a method in italics was inlined. Click a method to zoom in, \
                        and the top row to zoom out.";
/// A method is drawn if it has one in so many of all samples.
const RESOLUTION: usize = 400;
/// Browsers limit how deeply elements nest.
const MAX_DEPTH: usize = 240;

#[derive(Default)]
struct Node {
    /// By level, with those of its callees.
    samples: [usize; Level::ALL.len()],
    inlined: usize,
    callees: HashMap<Subject, usize>,
}

impl Node {
    fn total(&self) -> usize {
        self.samples.iter().sum()
    }
}

struct Tree<'a> {
    records: &'a Records,
    /// The root comes first.
    nodes: Vec<Node>,
}

impl<'a> Tree<'a> {
    fn of(records: &'a Records) -> Self {
        let mut samples = vec![0; records.stacks.len()];
        records.samples.iter().for_each(|sample| samples[sample.stack] += 1);
        for (index, stack) in records.stacks.iter().enumerate().rev() {
            stack.caller.inspect(|&caller| samples[caller] += samples[index]);
        }
        let (mut nodes, mut node_of_stack) = (vec![Node::default()], Vec::<usize>::new());
        for (stack, samples) in records.stacks.iter().zip(samples) {
            let (parent, fresh) = (stack.caller.map_or(0, |caller| node_of_stack[caller]), nodes.len());
            let node = *nodes[parent].callees.entry(stack.frame.method).or_insert(fresh);
            nodes.resize_with(nodes.len().max(node + 1), Node::default);
            nodes[node].samples[stack.frame.level as usize] += samples;
            nodes[node].inlined += if stack.frame.is_inlined { samples } else { 0 };
            node_of_stack.push(node);
        }
        Tree { records, nodes }
    }

    fn callees(&self, node: &Node, samples: usize, depth: usize) -> Markup {
        let all = self.records.samples.len();
        let mut callees: Vec<_> = node.callees.iter().map(|(&method, &callee)| (method, &self.nodes[callee])).collect();
        callees.retain(|(_, callee)| callee.total() * RESOLUTION >= all && depth < MAX_DEPTH);
        callees.sort_by_key(|&(method, callee)| (Reverse(callee.total()), method));
        html! {
            @for (method, callee) in callees {
                @let (name, total) = (&self.records.names[method.0], callee.total());
                @let level = Level::ALL.into_iter()
                    .max_by_key(|&level| callee.samples[level as usize]).map_or("", Level::name);
                div style={ "width:" (format!("{:.2}", (1e4 * total as f64 / samples as f64).floor() / 100.0)) "%" } {
                    b.(level).inlined[2 * callee.inlined > total] tabindex="0"
                        title={ (name) "\n" (percent(total, all)) " of the samples, mostly at " (level) } {
                        (short_name(name))
                    }
                    (self.callees(callee, total, depth + 1))
                }
            }
        }
    }
}

pub fn draw(records: &Records) -> Markup {
    let (tree, samples) = (Tree::of(records), records.samples.len());
    html! {
        div.flames { b.root tabindex="0" { "all " (samples) " samples" } (tree.callees(&tree.nodes[0], samples, 0)) }
    }
}
