//! An x86-64 assembler that keeps cold code out of line and makes each jump as short as it can be. Knows no Java.

mod form;
mod instructions;
mod operand;
#[cfg(test)]
mod tests;

pub(crate) use form::form;
pub use form::{Form, Masking};
pub use instructions::{Alu, Shift};
pub use operand::*;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Label(u32);

/// Bytes that depend on where things end up. They take no room in a section until it is laid out.
#[derive(Clone, Copy)]
enum Patch {
    Jump {
        condition: Option<Condition>,
        target: Label,
        near: bool,
    },
    /// Four bytes: the distance from their end to the label.
    Relative(Label),
    /// Four bytes: the distance from one label to another.
    Distance {
        from: Label,
        to: Label,
    },
    Align {
        boundary: u8,
        at_most: u8,
    },
}

impl Patch {
    fn size(self, at: u32) -> u32 {
        match self {
            Self::Jump { near: false, .. } => 2,
            Self::Jump { condition, .. } => 5 + u32::from(condition.is_some()),
            Self::Relative(_) | Self::Distance { .. } => 4,
            Self::Align { boundary, at_most } => {
                Some(at.next_multiple_of(boundary.into()) - at).filter(|&gap| gap <= at_most.into()).unwrap_or(0)
            }
        }
    }
}

#[derive(Default)]
struct Section {
    bytes: Vec<u8>,
    /// Each with the number of `bytes` before it.
    patches: Vec<(u32, Patch)>,
}

/// A place in a section, by what comes before it.
#[derive(Clone, Copy)]
struct Position {
    section: u32,
    bytes: u32,
    patches: u32,
}

pub struct Assembler {
    current: Section,
    /// Hottest first. The entry at `depth` is on loan to `current`.
    sections: Vec<Section>,
    depth: usize,
    labels: Vec<Option<Position>>,
    /// Where addresses may be, and whether in eight bytes. `None` unless they are to be listed.
    addresses: Option<Vec<(Label, bool)>>,
}

/// Room for a typical method, so that most are assembled with no growing.
const TYPICAL_BYTES: usize = 2048;
const TYPICAL_LABELS: usize = 128;

impl Section {
    fn roomy() -> Self {
        Self { bytes: Vec::with_capacity(TYPICAL_BYTES), patches: Vec::with_capacity(TYPICAL_LABELS) }
    }
}

impl Default for Assembler {
    fn default() -> Self {
        let sections = vec![Section::default(), Section::roomy()];
        Self {
            current: Section::roomy(),
            sections,
            depth: 0,
            labels: Vec::with_capacity(TYPICAL_LABELS),
            addresses: None,
        }
    }
}

/// Finished code.
pub struct Assembled {
    pub bytes: Vec<u8>,
    /// The offset of each absolute operand, and with `true`, of each 64-bit immediate.
    pub addresses: Option<Vec<(u32, bool)>>,
    offsets: Vec<u32>,
}

impl Assembled {
    pub fn offset(&self, label: Label) -> u32 {
        self.offsets[label.0 as usize]
    }
}

/// After this many rounds of lengthening jumps, all are lengthened, which keeps layout linear.
const RELAXATION_ROUNDS: usize = 8;

impl Assembler {
    #[inline]
    pub fn push(&mut self, byte: u8) {
        self.current.bytes.push(byte);
    }

    #[inline]
    pub fn push_i32(&mut self, value: i32) {
        self.extend(&value.to_le_bytes());
    }

    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.current.bytes.extend_from_slice(bytes);
    }

    fn patch(&mut self, patch: Patch) {
        self.current.patches.push((self.current.bytes.len() as u32, patch));
    }

    pub fn list_addresses(&mut self) {
        self.addresses = Some(Vec::new());
    }

    /// The next four or eight bytes may be an address.
    #[inline]
    fn note_address(&mut self, is_wide: bool) {
        if self.addresses.is_some() {
            let label = self.here();
            self.addresses.get_or_insert_default().push((label, is_wide));
        }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        let (bytes, patches) = (self.current.bytes.len() as u32, self.current.patches.len() as u32);
        self.labels[label.0 as usize] = Some(Position { section: self.depth as u32, bytes, patches });
    }

    /// A new label at the next instruction.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    pub fn jump(&mut self, target: Label) {
        self.patch(Patch::Jump { condition: None, target, near: false });
    }

    pub fn jump_if(&mut self, condition: Condition, target: Label) {
        self.patch(Patch::Jump { condition: Some(condition), target, near: false });
    }

    pub fn call(&mut self, target: Label) {
        self.push(0xe8);
        self.patch(Patch::Relative(target));
    }

    /// Emits the distance between two labels as four bytes of data.
    pub fn distance(&mut self, from: Label, to: Label) {
        self.patch(Patch::Distance { from, to });
    }

    /// Pads to a multiple of `boundary`, if that takes `at_most` bytes.
    pub fn align(&mut self, boundary: u8, at_most: u8) {
        self.patch(Patch::Align { boundary, at_most });
    }

    /// How many bytes lie between two labels of the current section, not counting jumps.
    pub fn bytes_between(&self, [start, end]: [Label; 2]) -> Option<u32> {
        Some(self.position(end)?.bytes - self.position(start)?.bytes)
    }

    fn position(&self, label: Label) -> Option<Position> {
        self.labels[label.0 as usize].filter(|position| position.section == self.depth as u32)
    }

    /// Emits again the code between two labels of the current section. Its jumps keep their targets.
    pub fn repeat(&mut self, ends: [Label; 2]) {
        let [start, end] = ends.map(|label| self.position(label).expect("the label is not in this section"));
        let Section { bytes, patches } = &mut self.current;
        let (further, later) = (bytes.len() as u32 - start.bytes, patches.len() as u32 - start.patches);
        bytes.extend_from_within(start.bytes as usize..end.bytes as usize);
        for index in start.patches..end.patches {
            let (at, patch) = patches[index as usize];
            patches.push((at + further, patch));
        }
        for (label, is_wide) in self.addresses.clone().into_iter().flatten() {
            if let Some(old) = self.position(label).filter(|old| (start.bytes..end.bytes).contains(&old.bytes)) {
                let copy = self.label();
                self.labels[copy.0 as usize] =
                    Some(Position { bytes: old.bytes + further, patches: old.patches + later, ..old });
                self.addresses.get_or_insert_default().push((copy, is_wide));
            }
        }
    }

    /// Continues in the next colder section, until [`Self::leave_cold`].
    pub fn enter_cold(&mut self) {
        self.switch_to(self.depth + 1);
    }

    pub fn leave_cold(&mut self) {
        self.switch_to(self.depth - 1);
    }

    /// Continues after all the code so far.
    pub fn enter_coldest(&mut self) {
        self.switch_to(self.sections.len().max(1));
    }

    fn switch_to(&mut self, depth: usize) {
        if self.sections.len() <= depth {
            self.sections.resize_with(depth + 1, Section::default);
        }
        std::mem::swap(&mut self.current, &mut self.sections[self.depth]);
        std::mem::swap(&mut self.current, &mut self.sections[depth]);
        self.depth = depth;
    }

    /// Lays the code out. `None` if it refers to a label that was never bound.
    pub fn finish(mut self) -> Option<Assembled> {
        self.enter_coldest();
        let mut whole = std::mem::take(&mut self.sections[0]);
        let mut starts = vec![(0, 0)];
        for section in &self.sections[1..] {
            let before = whole.bytes.len() as u32;
            starts.push((before, whole.patches.len() as u32));
            whole.bytes.extend_from_slice(&section.bytes);
            whole.patches.extend(section.patches.iter().map(|&(at, patch)| (before + at, patch)));
        }
        // How many bytes the first `n` patches take.
        let mut growth = vec![0; whole.patches.len() + 1];
        let offset = |growth: &[u32], label: Label| {
            let position = self.labels[label.0 as usize]?;
            let (bytes, patches) = starts[position.section as usize];
            Some(bytes + position.bytes + growth[(patches + position.patches) as usize])
        };
        for round in 1.. {
            for (index, &(at, patch)) in whole.patches.iter().enumerate() {
                growth[index + 1] = growth[index] + patch.size(at + growth[index]);
            }
            let mut settled = true;
            for (index, (at, patch)) in whole.patches.iter_mut().enumerate() {
                if let Patch::Jump { target, near: near @ false, .. } = patch {
                    let distance = offset(&growth, *target)?.wrapping_sub(*at + growth[index + 1]) as i32;
                    *near = i8::try_from(distance).is_err() || round == RELAXATION_ROUNDS;
                    settled &= !*near;
                }
            }
            if settled {
                break;
            }
        }
        let mut bytes = Vec::with_capacity(whole.bytes.len() + growth[whole.patches.len()] as usize);
        let mut copied = 0;
        for (index, &(at, patch)) in whole.patches.iter().enumerate() {
            bytes.extend_from_slice(&whole.bytes[copied..at as usize]);
            copied = at as usize;
            let end = at + growth[index + 1];
            let distance = |from: u32, to| Some(offset(&growth, to)?.wrapping_sub(from).to_le_bytes());
            match patch {
                Patch::Jump { condition, target, near: false } => {
                    bytes.extend([condition.map_or(0xeb, |it| 0x70 + it as u8), distance(end, target)?[0]]);
                }
                Patch::Jump { condition, target, near: true } => {
                    match condition {
                        Some(condition) => bytes.extend([0x0f, 0x80 + condition as u8]),
                        None => bytes.push(0xe9),
                    }
                    bytes.extend(distance(end, target)?);
                }
                Patch::Relative(target) => bytes.extend(distance(end, target)?),
                Patch::Distance { from, to } => bytes.extend(distance(offset(&growth, from)?, to)?),
                Patch::Align { .. } => pad_to(&mut bytes, end as usize),
            }
        }
        bytes.extend_from_slice(&whole.bytes[copied..]);
        let offsets: Vec<_> =
            (0..self.labels.len() as u32).map(|label| offset(&growth, Label(label)).unwrap_or(0)).collect();
        let locate = |list: Vec<(Label, bool)>| list.iter().map(|&(at, wide)| (offsets[at.0 as usize], wide)).collect();
        Some(Assembled { bytes, addresses: self.addresses.map(locate), offsets })
    }
}

/// Pads with as few instructions as possible.
fn pad_to(bytes: &mut Vec<u8>, end: usize) {
    const NOPS: [&[u8]; 9] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while bytes.len() < end {
        bytes.extend_from_slice(NOPS[(end - bytes.len()).min(NOPS.len()) - 1]);
    }
}
