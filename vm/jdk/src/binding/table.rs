//! The methods of boot classes that the VM supplies itself.

use cortado_runtime::execution::LeafBody;
use cortado_runtime::{Leaf, VmNative};
use hashbrown::HashMap;

use crate::binding::{Arguments, Outcome, conjure, to_word};
use crate::prelude::*;

/// Each method is given by its name, and if need be the start of its descriptor: `fill` or `fill([B`.
/// The first entry that matches counts.
#[derive(Default)]
pub struct ClassNatives {
    natives: Vec<(&'static str, VmNative)>,
    leaves: Vec<(&'static str, Leaf)>,
}

#[derive(Default)]
pub struct Natives(HashMap<&'static str, ClassNatives>);

impl Natives {
    pub fn class(&mut self, name: &'static str) -> &mut ClassNatives {
        self.0.entry(name).or_default()
    }

    fn of(&self, method: &Method) -> Option<&ClassNatives> {
        self.0.get(&*method.class().name).filter(|_| method.class().loader.is_boot())
    }

    pub fn leaf(&self, method: &Method) -> Option<Leaf> {
        find(&self.of(method)?.leaves, method)
    }

    /// A native method that has only a leaf gets here when the leaf declines a null argument.
    pub fn native(&self, method: &Method) -> Option<VmNative> {
        let refuse_null: VmNative = |t, _| throw!(t, "NullPointerException");
        find(&self.of(method)?.natives, method).or_else(|| self.leaf(method).map(|_| refuse_null))
    }
}

fn find<T: Copy>(entries: &[(&str, T)], method: &Method) -> Option<T> {
    let matches = |key: &str| key.strip_prefix(method.name).is_some_and(|rest| method.descriptor.starts_with(rest));
    entries.iter().find(|(key, _)| matches(key)).map(|entry| entry.1)
}

impl ClassNatives {
    /// The parameters start with the receiver, and must follow the method's descriptor.
    pub fn native<F, A: Arguments, R: Outcome>(&mut self, method: &'static str, _body: F) -> &mut Self
    where
        F: Fn(&mut Mutator, A) -> Throws<R> + Copy,
    {
        self.natives.push((method, |t, arguments| {
            // SAFETY: the parameters follow the descriptor.
            match unsafe { A::from_words(t, |index| to_word(arguments[index])) } {
                Some(arguments) => conjure::<F>()(t, arguments)?.into_value(t),
                None => throw!(t, "NullPointerException"),
            }
        }));
        self
    }

    pub fn leaf(&mut self, method: &'static str, body: impl LeafBody) -> &mut Self {
        self.leaves.push((method, Leaf::new(body)));
        self
    }

    /// Natives for which doing nothing, and returning zero, false or null, is the whole of the answer in this VM.
    pub fn inert(&mut self, methods: &[&'static str]) -> &mut Self {
        methods.iter().fold(self, |natives, method| natives.leaf(method, |_, _| Some(0)))
    }
}
