//! The arguments and the result of a call.

use cortado_classfile::{Kind, descriptor};
use smallvec::SmallVec;

/// The kinds in a method descriptor.
#[derive(Clone)]
pub struct Signature {
    /// The receiver, if there is one, and then the parameters.
    pub arguments: SmallVec<[Kind; 16]>,
    /// The frame slots that the arguments take.
    pub slots: u16,
    pub result: Kind,
    pub(crate) result_slots: u8,
    count: u8,
}

impl Signature {
    pub fn new(method_descriptor: &str, has_receiver: bool) -> Self {
        let (mut arguments, mut length) = (SmallVec::from_elem(Kind::Reference, has_receiver.into()), "()".len());
        for parameter in descriptor::parameters(method_descriptor) {
            arguments.push(Kind::of(parameter));
            length += parameter.len();
        }
        let slots = arguments.iter().map(|kind: &Kind| kind.slots() as u16).sum();
        let result = Kind::of(method_descriptor.get(length..).unwrap_or_default());
        Self { count: arguments.len() as u8, arguments, slots, result, result_slots: result.slots() as u8 }
    }

    /// Gives the position of each argument in a call, and in a frame.
    #[inline(always)]
    pub(crate) fn each_argument(&self, mut visit: impl FnMut(usize, usize)) {
        // Most calls have few arguments, none of them wide, and are spared the loop.
        match (self.count, self.slots) {
            (0, _) => {}
            (1, _) => visit(0, 0),
            (2, 2) => (0..2).for_each(|index| visit(index, index)),
            (3, 3) => (0..3).for_each(|index| visit(index, index)),
            _ => {
                let mut slot = 0;
                for (index, kind) in self.arguments.iter().enumerate() {
                    visit(index, slot);
                    slot += 1 + usize::from(matches!(kind, Kind::Long | Kind::Double));
                }
            }
        }
    }
}
