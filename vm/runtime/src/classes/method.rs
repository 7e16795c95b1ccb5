//! A method of a loaded class.

use std::fmt;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use cortado_api::abi::frame;
use cortado_api::{Linker, MethodRef};
use cortado_classfile::{self as classfile, Access, ClassFile, descriptor};

use crate::classes::body::LazyBody;
use crate::execution::entry;
use crate::{Class, ClassRef, Native, Version, VmNative};

/// A class that may still be under construction.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Owner(pub *const Class);

// SAFETY: it stands for a `ClassRef`.
unsafe impl Send for Owner {}
// SAFETY: as above.
unsafe impl Sync for Owner {}

impl Owner {
    #[inline]
    pub fn get(self) -> ClassRef {
        // SAFETY: a member is handed out only once its class is complete, and is dropped with it.
        unsafe { &*self.0 }
    }
}

/// A version of a class that may still be under construction.
#[derive(Clone, Copy)]
pub(super) struct Origin(pub *const Version);

// SAFETY: it stands for a `&Version`.
unsafe impl Send for Origin {}
// SAFETY: as above.
unsafe impl Sync for Origin {}

/// What the JDK's annotations say of a method. They count only in the JDK's own classes.
#[derive(Clone, Copy, Default)]
pub struct MethodTraits {
    /// Left out of stack traces: `@Hidden`, or a method of a hidden class.
    pub hidden: bool,
    pub caller_sensitive: bool,
    /// `@LambdaForm.Compiled`.
    pub lambda_form: bool,
    pub force_inline: bool,
    pub dont_inline: bool,
    pub intrinsic_candidate: bool,
    /// `@ReservedStackAccess`: a stack overflow in it would leave a lock broken.
    pub reserved_stack: bool,
}

impl MethodTraits {
    pub(super) fn read(file: &ClassFile, method: &classfile::Method) -> Self {
        let mut traits = Self::default();
        for annotation in file.annotation_types(method.annotations) {
            *match annotation {
                "Ljdk/internal/vm/annotation/Hidden;" => &mut traits.hidden,
                "Ljdk/internal/reflect/CallerSensitive;" => &mut traits.caller_sensitive,
                "Ljava/lang/invoke/LambdaForm$Compiled;" => &mut traits.lambda_form,
                "Ljdk/internal/vm/annotation/ForceInline;" => &mut traits.force_inline,
                "Ljdk/internal/vm/annotation/DontInline;" => &mut traits.dont_inline,
                "Ljdk/internal/vm/annotation/IntrinsicCandidate;" => &mut traits.intrinsic_candidate,
                "Ljdk/internal/vm/annotation/ReservedStackAccess;" => &mut traits.reserved_stack,
                _ => continue,
            } = true;
        }
        traits
    }
}

/// `dispatch_index` of a method that is never selected through a table.
pub(super) const NO_INDEX: u32 = u32::MAX;

/// Marks the address of a native that the VM supplies. No user address has this bit.
const VM_NATIVE: usize = 1 << 63;

#[repr(C)]
pub struct Method {
    /// Where calls go. It comes first, as the calling convention says.
    pub(crate) entry: AtomicUsize,
    /// An entry point that selects this interface method's implementation. Its address fills unused interface tables.
    pub(crate) selector_entry: usize,
    /// Where a call goes when the leaf declines it.
    pub(crate) own_entry: AtomicUsize,
    /// The address of its [`Leaf`](crate::Leaf), or zero.
    pub(crate) leaf: AtomicUsize,
    /// The address of a native method's function, perhaps with [`VM_NATIVE`], or zero.
    pub(crate) native: AtomicUsize,
    pub(crate) owner: Owner,
    origin: Origin,
    /// Null until the class is redefined. In the first version it is then the latest method. Others never follow it.
    successor: AtomicPtr<Method>,
    pub(super) body: LazyBody,
    pub name: &'static str,
    pub descriptor: &'static str,
    pub(super) key: MemberKey,
    /// The size of an interpreted or baseline frame. Zero if the method has no code.
    pub(crate) frame_size: u32,
    /// The position in the table of virtual methods, or among an interface's methods.
    pub(super) dispatch_index: u32,
    pub access: Access,
    /// The position among the class's methods.
    pub index: u16,
    pub traits: MethodTraits,
    pub linker: Option<Linker>,
    /// In a linker, which argument is the `MemberName`.
    pub(crate) last_argument: u8,
}

/// Tells most members of a class apart without comparing their names and descriptors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct MemberKey([u8; 4]);

impl MemberKey {
    #[inline]
    pub fn of(name: &str, descriptor: &str) -> Self {
        let (name, descriptor) = (name.as_bytes(), descriptor.as_bytes());
        let at = |text: &[u8], index: usize| text.get(index).copied().unwrap_or(0);
        let letters = at(name, name.len().wrapping_sub(1)) ^ at(name, name.len() / 2) << 3;
        Self([name.len() as u8, descriptor.len() as u8, letters, at(descriptor, 1)])
    }
}

impl Method {
    pub(super) fn new(owner: Owner, origin: Origin, file: &'static ClassFile, index: u16) -> Self {
        let declared = &file.methods[usize::from(index)];
        let (name, descriptor) = (file.pool.text(declared.name), file.pool.text(declared.descriptor));
        let slots = file.frame_and_instructions(declared).map(|(slots, _)| slots);
        let entry = match slots {
            Some(_) => entry::interpreted(),
            None if declared.access.contains(Access::NATIVE) => entry::native(),
            None => entry::redirected(),
        };
        Self {
            entry: AtomicUsize::new(entry),
            selector_entry: entry::selector(),
            own_entry: AtomicUsize::new(entry),
            leaf: AtomicUsize::new(0),
            native: AtomicUsize::new(0),
            owner,
            origin,
            successor: AtomicPtr::default(),
            body: LazyBody::default(),
            name,
            descriptor,
            key: MemberKey::of(name, descriptor),
            frame_size: slots.map_or(0, frame::size) as u32,
            dispatch_index: NO_INDEX,
            access: declared.access,
            index,
            traits: MethodTraits::default(),
            linker: None,
            last_argument: 0,
        }
    }

    /// A linker for calls of `arguments` words. The types do not matter, as every argument travels alike.
    pub(crate) fn linker(declaration: &'static Method, linker: Linker, arguments: usize) -> Self {
        let mut method =
            Self::new(declaration.owner, declaration.origin, declaration.version().file(), declaration.index);
        method.linker = Some(linker);
        method.traits.hidden = true;
        method.last_argument = (arguments - 1) as u8;
        method.set_entry(crate::execution::linkers::entry_of(linker));
        method
    }

    /// The version of the class that the method's code and declaration belong to.
    #[inline]
    pub fn version(&self) -> &'static Version {
        // SAFETY: a method is handed out only once its version is complete, and is dropped with it.
        unsafe { &*self.origin.0 }
    }

    /// The same method in the first version, which is the one that tables hold.
    fn first(&self) -> &'static Method {
        &self.class().methods()[usize::from(self.index)]
    }

    #[inline]
    pub(crate) fn is_replaced(&self) -> bool {
        !self.successor.load(Ordering::Relaxed).is_null()
    }

    /// The method that a call of this one runs.
    #[inline]
    pub fn current(&self) -> &Method {
        // SAFETY: a method is replaced by way of the first, and the latest version lasts as long as its class.
        if self.is_replaced() { unsafe { &*self.first().successor.load(Ordering::Relaxed) } } else { self }
    }

    /// Takes over the place of `first` in tables, and its intrinsic unless the code has changed.
    pub(super) fn succeed(&mut self, first: &Method, file: &ClassFile) {
        let declared = &file.methods[usize::from(self.index)];
        self.dispatch_index = first.dispatch_index;
        if file.frame_and_instructions(declared) == first.version().file().frame_and_instructions(first.declaration()) {
            self.leaf = first.leaf.load(Ordering::Relaxed).into();
        } else {
            self.traits.intrinsic_candidate = false;
        }
    }

    /// Sends every later call of this first version's method to `latest`. The world must be stopped.
    pub(super) fn replace_with(&self, latest: &Method) {
        let previous = self.current();
        // A native method keeps its binding.
        if !previous.has_code() && !latest.has_code() {
            return;
        }
        for method in [previous, self] {
            method.successor.store(std::ptr::from_ref(latest).cast_mut(), Ordering::Relaxed);
            method.enter_at(entry::redirected(), false);
        }
        latest.set_entry(latest.own_entry.load(Ordering::Relaxed));
    }

    #[inline]
    pub fn class(&self) -> ClassRef {
        self.owner.get()
    }

    /// A native or abstract method has none.
    #[inline]
    pub fn has_code(&self) -> bool {
        self.frame_size != 0
    }

    /// The size of an interpreted or baseline frame.
    #[inline]
    pub(crate) fn frame_size(&self) -> usize {
        self.frame_size as usize
    }

    /// The method as the class file has it.
    pub fn declaration(&self) -> &'static classfile::Method {
        &self.version().file().methods[usize::from(self.index)]
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.access.contains(Access::STATIC)
    }

    pub fn is_native(&self) -> bool {
        self.access.contains(Access::NATIVE)
    }

    pub fn is_abstract(&self) -> bool {
        self.access.contains(Access::ABSTRACT)
    }

    pub fn is_private(&self) -> bool {
        self.access.contains(Access::PRIVATE)
    }

    #[inline]
    pub fn is_synchronized(&self) -> bool {
        self.access.contains(Access::SYNCHRONIZED)
    }

    #[inline]
    pub fn is_constructor(&self) -> bool {
        self.name == "<init>"
    }

    /// Whether it takes part in overriding.
    pub fn is_virtual(&self) -> bool {
        !self.access.intersects(Access::STATIC | Access::PRIVATE) && !self.name.starts_with('<')
    }

    /// Whether it only passes a call on, for reflection or a method handle, and so counts as no caller.
    pub fn is_plumbing(&self) -> bool {
        let is_jdk = |class: ClassRef, name| class.loader.is_boot() && &*class.name == name;
        self.traits.lambda_form
            || (self.name == "invoke" && is_jdk(self.class(), "java/lang/reflect/Method"))
            || self.class().ancestry().any(|class| is_jdk(class, "jdk/internal/reflect/MethodAccessorImpl"))
    }

    #[inline]
    pub fn has_signature_of(&self, other: &Method) -> bool {
        self.key == other.key && self.name == other.name && self.descriptor == other.descriptor
    }

    /// Binds a native method, or with `None` has it looked up again.
    pub fn set_native(&self, native: Option<Native>) {
        let word = native.map_or(0, |native| match native {
            Native::Vm(function) => function as usize | VM_NATIVE,
            Native::Jni(function) => function as usize,
        });
        self.native.store(word, Ordering::Release);
    }

    #[inline]
    pub fn native(&self) -> Option<Native> {
        match self.native.load(Ordering::Acquire) {
            0 => None,
            word @ ..VM_NATIVE => Some(Native::Jni(word as *const _)),
            // SAFETY: `set_native` marked the address of such a function.
            word => Some(Native::Vm(unsafe { std::mem::transmute::<usize, VmNative>(word & !VM_NATIVE) })),
        }
    }

    pub(crate) fn has_leaf(&self) -> bool {
        self.leaf.load(Ordering::Relaxed) != 0
    }

    /// Sends calls to `address`, after the leaf if there is one.
    pub(crate) fn set_entry(&self, address: usize) {
        if self.is_replaced() {
            return;
        }
        let has_leaf = self.has_leaf();
        self.enter_at(address, has_leaf);
        if !self.version().is_first() {
            // Compiled code knows which method it is. The other entry points would take the first for this one.
            let is_compiled = crate::vm().jit.code_at(address).is_some();
            self.first().enter_at(if is_compiled { address } else { entry::redirected() }, has_leaf);
        }
    }

    fn enter_at(&self, address: usize, after_leaf: bool) {
        self.own_entry.store(address, Ordering::Release);
        self.entry.store(if after_leaf { entry::leaf() } else { address }, Ordering::Release);
        crate::jit::direct_calls::relink(self);
    }

    #[inline]
    pub fn as_ref(&self) -> MethodRef {
        MethodRef(std::ptr::from_ref(self) as u64)
    }

    /// # Safety
    /// `method` must come from [`Self::as_ref`], and its version must still be in memory.
    #[inline]
    pub unsafe fn from_ref(method: MethodRef) -> &'static Method {
        // SAFETY: the caller vouches for it.
        unsafe { &*(method.0 as *const Method) }
    }

    /// A method as HotSpot's messages show it: `void a.B.run(int, java.lang.String)`.
    pub fn spell(class: impl fmt::Display, name: &str, method_descriptor: &str) -> String {
        let parameters: Vec<_> = descriptor::parameters(method_descriptor).map(descriptor::java_name).collect();
        let result = descriptor::java_name(descriptor::result(method_descriptor));
        format!("{result} {class}.{name}({})", parameters.join(", "))
    }
}

impl PartialEq for Method {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Self::spell(self.class(), self.name, self.descriptor))
    }
}
