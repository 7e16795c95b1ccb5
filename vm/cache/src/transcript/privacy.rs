//! Which values may be folded into code that is stored. An initialiser may have computed one from the program's input.

use cortado_api::{ObjectConstant, VmView};
use cortado_classfile::Kind;

use super::Recorder;

/// The JDK's offsets, masks and ordinals are below this.
const SMALL: u64 = 4096;

/// How the compiler came to an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// It is a string of a class file, or that string's characters.
    Literal,
    Jdk,
    Program,
}

impl Origin {
    pub fn of_statics(is_boot: bool) -> Self {
        if is_boot { Origin::Jdk } else { Origin::Program }
    }
}

pub(super) enum Verdict {
    Harmless,
    /// The code loads the value, which costs next to nothing.
    Withhold,
    /// Folding it may matter to the code's speed, so it is folded and the code is not stored.
    Private,
}

impl Recorder<'_> {
    pub(super) fn origin(&self, object: ObjectConstant) -> Origin {
        let ordinal = self.object_ordinal(object) as usize;
        self.transcript.borrow().origins.get(ordinal).copied().unwrap_or(Origin::Program)
    }

    pub(super) fn may_reveal_length(&self, array: ObjectConstant, length: u32) -> bool {
        self.origin(array) == Origin::Literal || self.origin(array) == Origin::Jdk && u64::from(length) < SMALL
    }

    pub(super) fn judge(&self, holder: ObjectConstant, offset: u32, kind: Kind, integer: Option<i64>) -> Verdict {
        let vm: &dyn VmView = self.vm;
        let (origin, is_small) = (self.origin(holder), integer.is_some_and(|value| value.unsigned_abs() < SMALL));
        // A boolean tells no more than the counts of a branch do.
        if origin == Origin::Literal || kind == Kind::Boolean {
            return Verdict::Harmless;
        }
        let class = vm.class_of(holder);
        let owner = vm.field_at(class, offset).map(|field| field.class);
        let owner = owner.map(|owner| if self.identities.is_boot(owner) { vm.class(owner).name } else { "" });
        let is_structure = |name: &str| {
            ["java/lang/invoke/", "sun/invoke/"].iter().any(|package| name.starts_with(package))
                && !name.contains("$Species_")
                || matches!(name, "java/lang/Class" | "java/lang/Enum")
                || name.contains("FieldUpdater$")
        };
        match owner {
            Some(name) if is_small && is_structure(name) => Verdict::Harmless,
            Some("java/lang/String") => Verdict::Withhold,
            None if vm.class(class).element.is_some() => Verdict::Withhold,
            _ if origin == Origin::Jdk && is_small => Verdict::Harmless,
            None if origin == Origin::Jdk => Verdict::Withhold,
            _ => Verdict::Private,
        }
    }
}
