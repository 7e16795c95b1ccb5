//! One class file of a class, with its resolved constants. A class has more than one once an agent redefines it.

use cortado_classfile::{ClassFile, ConstantPool};

use crate::classes::method::Owner;
use crate::classes::pool::PoolCache;
use crate::objects::RootCell;
use crate::{ClassRef, Obj};

/// It lasts as long as its class, since frames and stack traces may go on naming its methods.
pub struct Version {
    pub(super) owner: Owner,
    /// `None` for an array class or a primitive type.
    pub(super) file: Option<&'static ClassFile>,
    pub(super) cache: PoolCache,
    /// Null in the first version. In a later one, an object like a mirror, which the true mirror keeps alive.
    pub(super) holder: RootCell,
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

    /// The object whose slots hold the resolved constants. It never moves.
    #[inline]
    pub(crate) fn constants(&self) -> Obj<'_> {
        self.holder.untracked().map_or_else(|| self.class().mirror_obj(), Obj::wrap)
    }

    /// Where [`Self::constants`] is, or was before the class was unloaded.
    pub(crate) fn constants_address(&self) -> usize {
        self.holder.untracked().map_or(self.class().mirror_address(), |holder| Obj::wrap(holder).address())
    }
}
