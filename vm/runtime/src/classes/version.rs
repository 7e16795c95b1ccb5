//! One class file of a class, with its resolved constants. A class has more than one once an agent redefines it.

use cortado_classfile::{ClassFile, ConstantPool};

use crate::classes::method::Owner;
use crate::classes::pool::PoolCache;
use crate::objects::RootCell;
use crate::{ClassRef, Obj};

/// It lasts as long as its [keeper](Self::keeper), which every frame and stack trace that names its methods holds.
pub struct Version {
    pub(super) owner: Owner,
    /// `None` for an array class or a primitive type.
    pub(super) file: Option<&'static ClassFile>,
    pub(super) cache: PoolCache,
    /// `None` in the first version.
    pub(super) holder: Option<Box<Holder>>,
}

/// A later version's own object, which is like a mirror. It keeps the true mirror alive, and that keeps the latest.
pub(super) struct Holder {
    pub object: RootCell,
    pub address: usize,
}

impl Version {
    #[inline]
    pub fn class(&self) -> ClassRef {
        self.owner.get()
    }

    #[inline]
    pub fn file(&self) -> &'static ClassFile {
        self.file.expect("arrays and primitives have no class file")
    }

    #[inline]
    pub fn pool(&self) -> &'static ConstantPool {
        &self.file().pool
    }

    pub fn source_file(&self) -> Option<&'static str> {
        let file = self.file.filter(|file| file.source_file != 0)?;
        Some(file.pool.text(file.source_file))
    }

    /// The object that keeps the version in memory, and whose slots hold its resolved constants. It never moves.
    #[inline]
    pub fn keeper(&self) -> Obj<'_> {
        Obj::wrap(self.keeper_cell().untracked().expect("a loaded version has a keeper"))
    }

    #[inline]
    pub(crate) fn keeper_cell(&self) -> &RootCell {
        self.holder.as_ref().map_or(&self.class().mirror, |holder| &holder.object)
    }

    /// Where the keeper is, or was before the version was unloaded.
    pub(crate) fn keeper_address(&self) -> usize {
        self.holder.as_ref().map_or(self.class().mirror_address(), |holder| holder.address)
    }

    #[inline]
    pub fn is_first(&self) -> bool {
        self.holder.is_none()
    }

    /// Whether it is never unloaded, and so need not be kept.
    #[inline]
    pub fn is_permanent(&self) -> bool {
        self.is_first() && self.class().is_permanent
    }

    /// Whether a collection found the keeper dead, or the class.
    pub(crate) fn is_unloaded(&self) -> bool {
        self.class().is_unloaded() || !self.is_first() && self.keeper_cell().untracked().is_none()
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
