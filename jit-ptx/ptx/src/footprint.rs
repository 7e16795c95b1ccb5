//! What a kernel may touch, as the compiler tells it to the launch.
//!
//! Each reference in a kernel is a *variable*. Starting from the roots, a launch works out from the live heap which
//! objects each variable can hold, and copies only the cells that are accessed through it.

use cortado_api::{ClassId, ObjectConstant};
use cortado_graph::ir::Cell;

/// A value that the host passes to a kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Source {
    /// One of the site's argument words.
    Argument(usize),
    Constant(ObjectConstant),
    /// The mirror at this address, for its static fields.
    Statics(u64),
}

/// The cells that an access can reach in one object.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Cells {
    Field { offset: u32, cell: Cell },
    Elements { cell: Cell },
}

/// Something that a kernel does with the objects of a variable.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Use {
    Read(Cells),
    Write(Cells),
    /// Loads a reference into another variable.
    Follow(Cells, usize),
    /// Passes the reference itself on to another variable.
    Flow(usize),
    /// Looks at the answers to [`Footprint::tested_classes`].
    TestClass,
}

#[derive(Default, Debug)]
pub struct Footprint {
    /// For each variable.
    pub uses: Vec<Vec<Use>>,
    /// In the device's copy of an object, bit `n` of the hash word tells whether it is an instance of the `n`th.
    pub tested_classes: Vec<ClassId>,
}

impl Footprint {
    pub fn add_variable(&mut self) -> usize {
        self.uses.push(Vec::new());
        self.uses.len() - 1
    }

    pub fn add_use(&mut self, variable: usize, usage: Use) {
        if !self.uses[variable].contains(&usage) {
            self.uses[variable].push(usage);
        }
    }

    /// The variable for what is loaded from these cells. All such loads share one, so a launch follows them once.
    pub fn follow(&mut self, variable: usize, cells: Cells) -> usize {
        let known = self.uses[variable].iter().find_map(|&usage| match usage {
            Use::Follow(followed, loaded) if followed == cells => Some(loaded),
            _ => None,
        });
        known.unwrap_or_else(|| {
            let loaded = self.add_variable();
            self.add_use(variable, Use::Follow(cells, loaded));
            loaded
        })
    }

    /// The bit that answers a test for `class`, if one is left.
    pub fn test_bit(&mut self, class: ClassId) -> Option<u32> {
        if !self.tested_classes.contains(&class) {
            self.tested_classes.push(class);
        }
        1_u32.checked_shl(self.tested_classes.iter().position(|&tested| tested == class)? as u32)
    }
}
