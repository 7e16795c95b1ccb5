//! A loaded class, array class or primitive type.

use std::fmt;
use std::sync::OnceLock;

use cortado_api::abi::DISPLAY_DEPTH;
use cortado_api::{ClassId, SubtypeTest};
use cortado_classfile::descriptor::package_of;
use cortado_classfile::{Access, ClassFile, ConstantPool, Kind};
use cortado_heap::ShapeKind;
use cortado_heap::layout::ALIGNMENT;
use parking_lot::Mutex;

use crate::classes::dispatch::DispatchBlock;
use crate::classes::hierarchy::Hierarchy;
use crate::classes::initialise::Lifecycle;
use crate::classes::layout::Layout;
use crate::classes::method::MemberKey;
use crate::classes::redefine::History;
use crate::objects::RootCell;
use crate::{Field, Loader, Method, Module, Version};

/// A class lives as long as its mirror: while any instance, frame, handle to the mirror or class that links to it does.
pub type ClassRef = &'static Class;

pub struct Class {
    pub id: ClassId,
    /// The internal name: `java/lang/String`, `[I` or `int`. A hidden class has `+0x...` after its own name.
    pub name: Box<str>,
    /// The flags of the class file, not those of its `InnerClasses` entry.
    pub access: Access,
    /// `Reference`, but for a primitive type.
    pub kind: Kind,
    pub loader: &'static Loader,
    pub module: &'static Module,
    /// `Object` for interfaces and arrays.
    pub superclass: Option<ClassRef>,
    /// The direct superinterfaces.
    pub interfaces: Box<[ClassRef]>,
    /// Every superinterface, each once.
    pub all_interfaces: Box<[ClassRef]>,
    /// The type of an array's elements.
    pub component: Option<ClassRef>,
    pub is_hidden: bool,
    /// Never unloaded.
    pub is_permanent: bool,
    /// Exempt from verification and access checks.
    pub is_magic: bool,
    /// It is from the JDK's runtime image, and so needs no verification.
    pub is_in_image: bool,
    pub has_finalizer: bool,
    pub(super) depth: usize,
    pub(super) fields: Box<[Field]>,
    pub(super) methods: Box<[Method]>,
    pub(super) layout: Layout,
    pub(super) dispatch: DispatchBlock,
    pub(crate) mirror: RootCell,
    pub(super) array: OnceLock<ClassRef>,
    pub(super) nest_host: OnceLock<ClassRef>,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) hierarchy: Hierarchy,
    pub(super) version: Version,
    pub(super) history: Mutex<History>,
    /// The members borrow from it, so it is dropped last.
    pub file: Option<Box<ClassFile>>,
}

impl Class {
    /// The version that was loaded. It describes the class, whichever version's code runs.
    #[inline]
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// The first constant pool of a class that came from a class file. Code uses that of its own [`Method::version`].
    #[inline]
    pub fn pool(&self) -> &ConstantPool {
        self.version.pool()
    }

    /// The declared fields, in the order of the class file.
    pub fn fields(&self) -> &[Field] {
        &self.fields[..self.file.as_ref().map_or(0, |file| file.fields.len())]
    }

    /// The declared fields, and then those that the VM added.
    pub fn all_fields(&self) -> &[Field] {
        &self.fields
    }

    /// The declared methods, in the order of the class file.
    pub fn methods(&self) -> &[Method] {
        &self.methods
    }

    pub fn declared_field(&self, name: &str, descriptor: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.name == name && field.descriptor == descriptor)
    }

    pub fn declared_method(&self, name: &str, descriptor: &str) -> Option<&Method> {
        let key = MemberKey::of(name, descriptor);
        self.methods.iter().find(|method| method.key == key && method.name == name && method.descriptor == descriptor)
    }

    #[inline]
    pub fn is_interface(&self) -> bool {
        self.access.contains(Access::INTERFACE)
    }

    #[inline]
    pub fn is_array(&self) -> bool {
        self.component.is_some()
    }

    pub fn is_primitive(&self) -> bool {
        self.kind != Kind::Reference
    }

    /// Whether `new` may make an instance.
    #[inline]
    pub fn is_concrete(&self) -> bool {
        !self.access.intersects(Access::ABSTRACT | Access::INTERFACE)
    }

    /// Whether it is `java.lang.ref.Reference` or a subclass.
    pub fn is_reference_class(&self) -> bool {
        matches!(self.layout.shape, ShapeKind::Reference(_))
    }

    /// The class, or for an array the type that is left when every dimension is taken away.
    pub fn element_class(&'static self) -> ClassRef {
        std::iter::successors(Some(self), |class| class.component).last().unwrap_or(self)
    }

    /// The class and then its superclasses.
    pub fn ancestry(&'static self) -> impl Iterator<Item = ClassRef> + Clone {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    #[inline]
    pub fn instance_size(&self) -> usize {
        self.layout.instance_end.next_multiple_of(ALIGNMENT)
    }

    /// For an array class, the binary logarithm of an element's size.
    #[inline]
    pub(crate) fn element_shift(&self) -> u8 {
        if let ShapeKind::PrimitiveArray { element_shift } = self.layout.shape { element_shift } else { 2 }
    }

    /// The size of an instance, if allocating it takes nothing but memory.
    #[inline]
    pub(crate) fn plain_size(&self) -> Option<usize> {
        (self.is_concrete() && !self.has_finalizer && !self.is_extended()).then(|| self.instance_size())
    }

    /// Whether each instance records its own size, as a mirror does.
    #[inline]
    pub(crate) fn is_extended(&self) -> bool {
        self.layout.shape == cortado_heap::ShapeKind::Mirror
    }

    /// The internal name of the package, which is empty for the unnamed one.
    pub fn package(&'static self) -> &'static str {
        package_of(&self.element_class().name)
    }

    /// Whether both are in one run-time package.
    pub fn shares_package_with(&'static self, other: ClassRef) -> bool {
        self.loader == other.loader && self.package() == other.package()
    }

    /// Whether its own class file calls it `name`. That is how a hidden class refers to itself.
    pub fn is_named(&self, name: &str) -> bool {
        self.file.as_ref().is_some_and(|file| file.name() == name)
    }

    pub fn descriptor(&self) -> String {
        match self.kind {
            Kind::Reference if self.is_array() => self.name.to_string(),
            Kind::Reference => format!("L{};", self.name),
            primitive => primitive.letter().to_string(),
        }
    }

    #[inline]
    pub fn is_subtype_of(&self, other: &Class) -> bool {
        self == other
            || match other.subtype_test() {
                SubtypeTest::Exact => false,
                SubtypeTest::Display(depth) => self.dispatch.display[usize::from(depth)] == other.id.0,
                SubtypeTest::Interface => self.dispatch.interface(other.id).is_some(),
                SubtypeTest::General => self.is_subtype_by_search(other),
            }
    }

    fn is_subtype_by_search(&self, other: &Class) -> bool {
        match (self.component, other.component) {
            (Some(own), Some(theirs)) => own.is_subtype_of(theirs),
            _ => self.superclass.is_some_and(|parent| parent.ancestry().any(|ancestor| ancestor == other)),
        }
    }

    #[inline]
    pub(crate) fn subtype_test(&self) -> SubtypeTest {
        self.dispatch.test
    }

    pub(super) fn choose_subtype_test(access: Access, component: Option<ClassRef>, depth: usize) -> SubtypeTest {
        match component.map(Class::subtype_test) {
            Some(SubtypeTest::Exact) => SubtypeTest::Exact,
            Some(SubtypeTest::Interface | SubtypeTest::General) => SubtypeTest::General,
            None if access.contains(Access::INTERFACE) => SubtypeTest::Interface,
            None if access.contains(Access::FINAL) => SubtypeTest::Exact,
            _ if depth < DISPLAY_DEPTH => SubtypeTest::Display(depth as u8),
            _ => SubtypeTest::General,
        }
    }

    /// Where the class is, as HotSpot's messages say it: `module java.base of loader 'bootstrap'`.
    pub fn whereabouts(&self, t: &crate::Mutator) -> String {
        format!("{} of loader {}", self.module, self.loader.describe(t))
    }
}

impl PartialEq for Class {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Class {}

/// The name that `Class.getName` gives.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hidden = std::iter::successors(Some(self), |class| class.component).any(|class| class.is_hidden);
        let name = self.name.replace('/', ".");
        match name.rsplit_once('+').filter(|_| hidden) {
            Some((own, suffix)) => write!(f, "{own}/{suffix}"),
            None => f.write_str(&name),
        }
    }
}

impl fmt::Debug for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
