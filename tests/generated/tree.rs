//! Java source as a tree, in which every part knows the simplest text that can stand in its place.

use std::fmt;

#[derive(Clone)]
pub struct Tree {
    /// Has a `#` for each child.
    template: String,
    children: Vec<Tree>,
    simplest: &'static str,
}

impl Tree {
    pub fn new(template: impl Into<String>, children: Vec<Tree>, simplest: &'static str) -> Self {
        Tree { template: template.into(), children, simplest }
    }

    pub fn sequence(children: Vec<Tree>) -> Self {
        Tree::new("#".repeat(children.len()), children, "")
    }

    /// Simplifies each part, largest first, wherever the whole `still_fails` without it.
    pub fn shrink(&mut self, still_fails: &mut impl FnMut(&Tree) -> bool) {
        let mut paths = std::collections::VecDeque::from([Vec::new()]);
        while let Some(path) = paths.pop_front() {
            let part = self.part(&path);
            if part.template == part.simplest {
                continue;
            }
            let original = std::mem::replace(part, Tree::new(part.simplest, Vec::new(), part.simplest));
            if !still_fails(self) {
                paths.extend((0..original.children.len()).map(|child| [&path[..], &[child]].concat()));
                *self.part(&path) = original;
            }
        }
    }

    fn part(&mut self, path: &[usize]) -> &mut Tree {
        path.iter().fold(self, |tree, &child| &mut tree.children[child])
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut children = self.children.iter();
        self.template.split('#').try_for_each(|text| {
            out.write_str(text)?;
            children.next().map_or(Ok(()), |child| child.fmt(out))
        })
    }
}
