//! The verifier's verdict depends only on the class file and on what it is told about other classes.

use std::borrow::Cow;

use cortado_classfile::{ClassFile, Hierarchy, VerifyError};
use serde::{Deserialize, Serialize};

use crate::decode;
use crate::memory::Bytes;

/// What the verifier asked about a class that passed, with the answers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Verification<'a>(#[serde(borrow)] Bytes<'a>);

#[derive(PartialEq, Serialize, Deserialize)]
enum Lookup<'a> {
    IsInterface(#[serde(borrow)] Cow<'a, str>, bool),
    Extends(#[serde(borrow)] Cow<'a, str>, #[serde(borrow)] Cow<'a, str>, bool),
    ForeignProtected {
        #[serde(borrow)]
        class: Cow<'a, str>,
        #[serde(borrow)]
        name: Cow<'a, str>,
        #[serde(borrow)]
        descriptor: Cow<'a, str>,
        is_method: bool,
        owner: Option<String>,
    },
}

impl Verification<'_> {
    pub fn run<H: Hierarchy>(file: &ClassFile, hierarchy: &mut H) -> Result<Self, VerifyError<H::Error>> {
        let mut listener = Listener { hierarchy, lookups: Vec::new() };
        cortado_classfile::verify(file, &mut listener)?;
        Ok(Verification(Bytes::of(&listener.lookups)))
    }

    /// Asks again, which loads the classes that verifying would, in the same order.
    pub fn still_holds<H: Hierarchy>(&self, hierarchy: &mut H) -> Result<bool, H::Error> {
        for lookup in decode::<Vec<Lookup<'_>>>(&self.0.0) {
            let is_same = match lookup {
                Lookup::IsInterface(name, answer) => hierarchy.is_interface(&name)? == answer,
                Lookup::Extends(class, ancestor, answer) => hierarchy.extends(&class, &ancestor)? == answer,
                Lookup::ForeignProtected { class, name, descriptor, is_method, owner } => {
                    hierarchy.foreign_protected(&class, &name, &descriptor, is_method)? == owner
                }
            };
            if !is_same {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

struct Listener<'h, H> {
    hierarchy: &'h mut H,
    lookups: Vec<Lookup<'static>>,
}

impl<H> Listener<'_, H> {
    fn note(&mut self, lookup: Lookup<'static>) {
        /// Repeats come in bursts, and one that is missed only costs room.
        const RECENT: usize = 64;
        if !self.lookups.iter().rev().take(RECENT).any(|earlier| *earlier == lookup) {
            self.lookups.push(lookup);
        }
    }
}

fn owned(text: &str) -> Cow<'static, str> {
    text.to_owned().into()
}

impl<H: Hierarchy> Hierarchy for Listener<'_, H> {
    type Error = H::Error;

    fn is_interface(&mut self, name: &str) -> Result<bool, H::Error> {
        self.hierarchy.is_interface(name).inspect(|&answer| self.note(Lookup::IsInterface(owned(name), answer)))
    }

    fn extends(&mut self, class: &str, ancestor: &str) -> Result<bool, H::Error> {
        let answer = self.hierarchy.extends(class, ancestor)?;
        self.note(Lookup::Extends(owned(class), owned(ancestor), answer));
        Ok(answer)
    }

    fn foreign_protected(
        &mut self,
        class: &str,
        name: &str,
        descriptor: &str,
        is_method: bool,
    ) -> Result<Option<String>, H::Error> {
        let owner = self.hierarchy.foreign_protected(class, name, descriptor, is_method)?;
        let [class, name, descriptor] = [class, name, descriptor].map(owned);
        self.note(Lookup::ForeignProtected { class, name, descriptor, is_method, owner: owner.clone() });
        Ok(owner)
    }
}
