//! Fields of the JDK's classes that the VM reads and writes.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::vm;

/// A field of a boot class, found by name at first use. The class must have been loaded by then.
pub struct KnownField {
    class: &'static str,
    name: &'static str,
    offset: AtomicU32,
}

const ABSENT: u32 = u32::MAX;

impl KnownField {
    pub const fn new(class: &'static str, name: &'static str) -> Self {
        Self { class, name, offset: AtomicU32::new(0) }
    }

    /// The offset in an instance, or for a static field in the mirror.
    #[inline]
    pub fn offset(&self) -> usize {
        self.try_offset().unwrap_or_else(|| self.missing())
    }

    /// `None` if this JDK has no such field, or its class is not loaded.
    #[inline]
    pub fn try_offset(&self) -> Option<usize> {
        match self.offset.load(Relaxed) {
            0 => self.find(),
            ABSENT => None,
            offset => Some(offset as usize),
        }
    }

    #[cold]
    fn find(&self) -> Option<usize> {
        vm().boot_loader.find(self.class)?;
        let offset = loaded_field(&(self.class, self.name)).map(|field| field.offset);
        self.offset.store(offset.map_or(ABSENT, |offset| offset as u32), Relaxed);
        offset
    }

    #[cold]
    fn missing(&self) -> ! {
        panic!("this JDK has no field {}.{}", self.class, self.name)
    }
}

/// A field, perhaps an injected one, of a boot class that has been loaded.
pub(crate) fn loaded_field(&(class, name): &(&str, &str)) -> Option<&'static crate::Field> {
    vm().boot_loader.find(class)?.all_fields().iter().find(|field| field.name == name)
}

/// Declares [`KnownField`]s: `known_fields! { "java/lang/String" { pub VALUE = "value", CODER = "coder" } }`.
#[macro_export]
macro_rules! known_fields {
    ($($class:literal { $($visibility:vis $constant:ident = $name:literal),* $(,)? })*) => {
        $($($visibility static $constant: $crate::KnownField = $crate::KnownField::new($class, $name);)*)*
    };
}
