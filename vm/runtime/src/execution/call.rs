//! Calling Java from Rust.

use cortado_classfile::Kind;

use crate::classes::lookup;
use crate::execution::entry;
use crate::objects::new_instance;
use crate::{ClassRef, Handle, Method, Mutator, Obj, Throws, throw, vm};

/// An argument or result. `Int` also stands for the narrower types.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Object(Option<Handle>),
}

macro_rules! conversions {
    ($($accessor:ident: $rust:ty => $variant:ident),*) => {$(
        impl From<$rust> for Value {
            #[inline]
            fn from(value: $rust) -> Self {
                Self::$variant(value)
            }
        }

        impl Value {
            /// The contents, which the descriptor says are of this type.
            #[inline]
            pub fn $accessor(self) -> $rust {
                let Self::$variant(value) = self else { panic!("{self:?} is no {}", stringify!($accessor)) };
                value
            }
        }
    )*};
}
conversions!(int: i32 => Int, long: i64 => Long, float: f32 => Float, double: f64 => Double, object: Option<Handle> => Object);

impl From<Handle> for Value {
    #[inline]
    fn from(handle: Handle) -> Self {
        Self::Object(Some(handle))
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

impl From<()> for Value {
    fn from((): ()) -> Self {
        Self::Void
    }
}

impl Value {
    /// The value of a word of the calling convention. A primitive is narrowed to `kind`.
    ///
    /// # Safety
    /// If `kind` is a reference, `bits` must be null or an object's current address.
    #[inline]
    pub unsafe fn from_bits(t: &Mutator, kind: Kind, bits: u64) -> Self {
        match kind {
            Kind::Void => Self::Void,
            Kind::Boolean => Self::Int((bits as u8 != 0).into()),
            Kind::Byte => Self::Int((bits as i8).into()),
            Kind::Char => Self::Int((bits as u16).into()),
            Kind::Short => Self::Int((bits as i16).into()),
            Kind::Int => Self::Int(bits as i32),
            Kind::Long => Self::Long(bits as i64),
            Kind::Float => Self::Float(f32::from_bits(bits as u32)),
            Kind::Double => Self::Double(f64::from_bits(bits)),
            // SAFETY: the caller vouches for the address.
            Kind::Reference => Self::Object(unsafe { Obj::from_bits(bits) }.map(|object| t.handle(object))),
        }
    }

    /// The word of the calling convention. A reference in it is stale after the next safepoint.
    #[inline]
    pub fn to_bits(self, t: &Mutator) -> u64 {
        self.to_word(|handle| Obj::to_bits(handle.and_then(|handle| handle.try_obj(t))))
    }

    /// The bits of a primitive, or what `reference` makes of an object.
    #[inline]
    pub fn to_word(self, reference: impl FnOnce(Option<Handle>) -> u64) -> u64 {
        match self {
            Self::Void => 0,
            Self::Int(value) => value as u64,
            Self::Long(value) => value as u64,
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits(),
            Self::Object(handle) => reference(handle),
        }
    }
}

impl Handle {
    /// Reads a field or element of any kind.
    #[inline]
    pub fn load(self, t: &Mutator, offset: usize, kind: Kind) -> Value {
        // SAFETY: a reference comes straight from the heap.
        unsafe { Value::from_bits(t, kind, self.obj(t).load(offset, kind)) }
    }

    /// Writes a field or element of any kind.
    #[inline]
    pub fn store(self, t: &Mutator, offset: usize, kind: Kind, value: Value) {
        assert_eq!(kind == Kind::Reference, matches!(value, Value::Object(_)));
        // SAFETY: a reference comes straight from its handle.
        unsafe { self.obj(t).store(offset, kind, value.to_bits(t)) }
    }
}

impl Mutator {
    /// Puts the arguments of a call in the thread's state.
    #[inline]
    pub(super) fn pass(&self, arguments: &[Value]) {
        for (word, argument) in self.state().arguments.iter_mut().zip(arguments) {
            *word = argument.to_bits(self);
        }
    }

    /// Calls exactly `method`, initialising its class first if it is static. The arguments start with the receiver,
    /// and must have the types that the descriptor gives.
    pub fn call(&mut self, method: &'static Method, arguments: &[Value]) -> Throws<Value> {
        assert_eq!(arguments.len(), method.signature().arguments.len(), "arguments of {method}");
        if method.is_static() { method.class().initialise(self) } else { method.class().link(self) }?;
        self.pass(arguments);
        // SAFETY: the arguments are in place, and the result is one that the method has just returned.
        unsafe { self.call_passed(method).map(|bits| Value::from_bits(self, method.signature().result, bits)) }
    }

    /// Calls a method whose class is ready, and gives the word that it returns.
    ///
    /// # Safety
    /// Its arguments must have been put in the thread's state since the last safepoint.
    #[inline]
    pub(crate) unsafe fn call_passed(&mut self, method: &'static Method) -> Throws<u64> {
        self.check_stack()?;
        // JNI lets native code call Java while an exception is pending.
        let earlier = self.take_pending();
        let outer = std::mem::take(&mut self.local().anchor);
        self.local().outer_anchors.push(outer);
        // SAFETY: the arguments are in place, and the stack has room.
        let bits = unsafe { entry::call_java(self.thread(), method) };
        self.local().anchor = self.local().outer_anchors.pop().expect("pushed above");
        self.check_pending()?;
        earlier.inspect(|earlier| _ = self.throw(earlier.obj(self)));
        Ok(bits)
    }

    /// Calls `method` as `invokevirtual`, `invokeinterface` or `invokestatic` would.
    pub fn call_virtual(&mut self, method: &'static Method, arguments: &[Value]) -> Throws<Value> {
        if method.is_static() {
            return self.call(method, arguments);
        }
        let Some(receiver) = arguments[0].object() else { return throw!(self, "NullPointerException") };
        let target = lookup::select_or_throw(self, receiver.class(self), method)?;
        self.call(target, arguments)
    }

    /// Like [`Self::call_virtual`], for a method of a boot class.
    pub fn call_named(&mut self, class: &str, name: &str, descriptor: &str, arguments: &[Value]) -> Throws<Value> {
        let class = vm().boot_loader.load(self, class)?;
        let method = lookup::method_or_throw(self, class, name, descriptor)?;
        self.call_virtual(method, arguments)
    }

    /// Initialises `class`, allocates an instance and runs the constructor with this descriptor.
    pub fn construct(&mut self, class: ClassRef, descriptor: &str, arguments: &[Value]) -> Throws<Handle> {
        let constructor = lookup::method_or_throw(self, class, "<init>", descriptor)?;
        class.initialise(self)?;
        let object = new_instance(self, class)?;
        self.call(constructor, &[&[object.into()], arguments].concat())?;
        Ok(object)
    }
}
