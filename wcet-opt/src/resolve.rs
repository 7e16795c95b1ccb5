//! The class hierarchy of a closed program: what names resolve to, and what a call can reach.

use std::convert::Infallible;
use std::sync::Arc;

use cortado_classfile::descriptor::package_of;
use cortado_classfile::{
    Access, ClassFile, Field, Hierarchy, InvokeKind, MemberRef, VerifyError, descriptor, tag, verify,
};

use crate::program::ClassId;
use crate::{MethodId, Program};

pub(crate) const OBJECT: &str = "java/lang/Object";

/// A field's declaring class, and its position there.
pub(crate) type FieldId = (ClassId, usize);

pub(crate) struct Receivers {
    pub methods: Vec<MethodId>,
    /// The call is not dispatched on an object's class.
    pub is_fixed: bool,
}

impl Program {
    /// The class and then its superclasses, as far as they can be found.
    pub(crate) fn ancestry(&mut self, class: ClassId) -> Vec<ClassId> {
        let mut chain = vec![class];
        while let Some(parent) = self.class(chain[chain.len() - 1]).super_name().and_then(|name| self.find(name))
            && !chain.contains(&parent)
        {
            chain.push(parent);
        }
        chain
    }

    /// The [`Self::ancestry`], and then every superinterface.
    pub(crate) fn supertypes(&mut self, class: ClassId) -> Vec<ClassId> {
        let (mut all, mut next) = (self.ancestry(class), 0);
        while let Some(class) = all.get(next).map(|&id| self.class(id)) {
            for &index in &class.interfaces {
                all.extend(self.find(class.pool.class_name(index)).filter(|interface| !all.contains(interface)));
            }
            next += 1;
        }
        all
    }

    pub(crate) fn is_interface(&self, class: ClassId) -> bool {
        self.class(class).access.contains(Access::INTERFACE)
    }

    pub(crate) fn is_subtype(&mut self, class: ClassId, other: ClassId) -> bool {
        self.supertypes(class).contains(&other)
    }

    pub(crate) fn field(&mut self, member: MemberRef<'_>) -> Option<FieldId> {
        let class = self.find(member.class_name)?;
        self.find_field(class, member.name, Some(member.descriptor))
    }

    /// The field of that name that the class declares or inherits.
    pub(crate) fn find_field(&mut self, class: ClassId, name: &str, descriptor: Option<&str>) -> Option<FieldId> {
        let declared = |id: ClassId, class: &ClassFile| {
            let fits = |field: &Field| {
                class.pool.text(field.name) == name
                    && descriptor.is_none_or(|it| it == class.pool.text(field.descriptor))
            };
            Some((id, class.fields.iter().position(fits)?))
        };
        declared(class, &self.class(class))
            .or_else(|| self.supertypes(class).into_iter().find_map(|id| declared(id, &self.class(id))))
    }

    /// The nearest declaration among the superclasses, or else the most specific one among the interfaces.
    pub(crate) fn resolve_method(&mut self, class: ClassId, name: &str, descriptor: &str) -> Option<MethodId> {
        if let Some(own) = self.declared_method(class, name, descriptor) {
            return Some(own);
        }
        let supertypes = self.supertypes(class).into_iter();
        let mut found: Vec<_> = supertypes.filter_map(|id| self.declared_method(id, name, descriptor)).collect();
        if let Some(&first) = found.first().filter(|first| !self.is_interface(first.class)) {
            return Some(first);
        }
        found.retain(|&method| !self.method(method).access.intersects(Access::STATIC | Access::PRIVATE));
        let all = found.clone();
        found.retain(|method| !all.iter().any(|other| other != method && self.is_subtype(other.class, method.class)));
        found.into_iter().min_by_key(|&method| self.method(method).access.contains(Access::ABSTRACT))
    }

    /// Every method that a call from `caller` can run, on an object that may be known to be of an `exact` class.
    pub(crate) fn receivers(
        &mut self,
        caller: ClassId,
        kind: InvokeKind,
        member: MemberRef<'_>,
        exact: Option<ClassId>,
    ) -> Result<Receivers, String> {
        let MemberRef { class_name, name, descriptor, .. } = member;
        let shown = class_name.replace('/', ".");
        let named = self.find(if class_name.starts_with('[') { OBJECT } else { class_name });
        let mut named = named.ok_or_else(|| {
            format!("unknown cost: {shown} is neither on the class path nor in java.base; add it to -cp")
        })?;
        if kind == InvokeKind::Special && name != "<init>" && self.ancestry(caller)[1..].contains(&named) {
            named = self.ancestry(caller)[1];
        }
        let resolved = self.resolve_method(named, name, descriptor);
        let resolved =
            resolved.ok_or_else(|| format!("{shown} has no method {name}{descriptor}; compile the program again"))?;
        let is_fixed = matches!(kind, InvokeKind::Static | InvokeKind::Special)
            || self.method(resolved).access.intersects(Access::PRIVATE | Access::FINAL)
            || self.class(named).access.contains(Access::FINAL)
            || class_name.starts_with('[');
        let classes = match exact.filter(|&class| self.is_subtype(class, named)) {
            _ if is_fixed => return Ok(Receivers { methods: vec![resolved], is_fixed }),
            Some(class) => [class].into(),
            None if !self.is_own(named) => {
                return Err(format!(
                    "unknown cost: any class of the JDK may implement {shown}.{name}; call it on a type of your own, \
                     or on a final field that is set with `new`"
                ));
            }
            None => self.instances_of(named).ok_or_else(|| {
                format!("unknown cost: a lambda may implement {shown}.{name}; write a class in its place")
            })?,
        };
        let mut methods = Vec::new();
        for &class in classes.iter() {
            let selected = self.select(class, resolved);
            let missing =
                || format!("{} does not implement {name}; add its superclasses to -cp", self.class(class).name());
            methods.extend(Some(selected.ok_or_else(missing)?).filter(|method| !methods.contains(method)));
        }
        if methods.is_empty() {
            return Err(format!("unknown cost: nothing implements {shown}.{name}; add a class that does to -cp"));
        }
        Ok(Receivers { methods, is_fixed })
    }

    /// The classes that an object of one of the program's own types can have. `None` if it can be a lambda.
    pub(crate) fn instances_of(&mut self, class: ClassId) -> Option<Arc<[ClassId]>> {
        if !self.instances.contains_key(&class) {
            let has_lambdas = self.is_interface(class) && self.has_lambdas(class);
            let is_concrete = |class: &ClassFile| !class.access.intersects(Access::ABSTRACT | Access::INTERFACE);
            let found =
                self.own_classes().filter(|&id| is_concrete(&self.class(id)) && self.is_subtype(id, class)).collect();
            self.instances.insert(class, (!has_lambdas).then_some(found));
        }
        self.instances[&class].clone()
    }

    /// What a virtual call of `resolved` runs on an instance of `class` (JVMS 5.4.6).
    pub(crate) fn select(&mut self, class: ClassId, resolved: MethodId) -> Option<MethodId> {
        let [owner, name, descriptor] = self.names(resolved).map(String::from);
        let is_open = |access: Access| access.intersects(Access::PUBLIC | Access::PROTECTED);
        let (mut selected, mut open) = (None, is_open(self.method(resolved).access));
        let mut below = self.ancestry(class);
        below.truncate(below.iter().position(|&id| id == resolved.class).map_or(usize::MAX, |own| own + 1));
        for method in below.into_iter().rev().filter_map(|id| self.declared_method(id, &name, &descriptor)) {
            let access = self.method(method).access;
            let is_near = package_of(self.names(method)[0]) == package_of(&owner);
            if !access.intersects(Access::STATIC | Access::PRIVATE) && (open || is_near) {
                (selected, open) = (Some(method), open || is_open(access));
            }
        }
        let selected = selected.or_else(|| self.resolve_method(class, &name, &descriptor));
        selected.filter(|&method| !self.method(method).access.contains(Access::ABSTRACT))
    }

    /// Whether some `invokedynamic` makes an instance of the interface, as its type or as a marker besides.
    fn has_lambdas(&mut self, interface: ClassId) -> bool {
        self.own_classes().any(|id| {
            let class = self.class(id);
            let pool = &class.pool;
            (1..pool.len() as u16).filter(|&index| pool.tag(index) == tag::INVOKE_DYNAMIC).any(|index| {
                let site = pool.dynamic(index);
                let made = descriptor::result(site.descriptor);
                let arguments =
                    class.bootstrap_methods.get(usize::from(site.bootstrap)).map_or(&[][..], |it| &it.arguments);
                let markers = arguments
                    .iter()
                    .filter(|&&index| pool.tag(index) == tag::CLASS)
                    .map(|&index| pool.class_name(index));
                let mut types = markers.chain([descriptor::class_name(made)]);
                let is_lambda = arguments.first().is_some_and(|&first| pool.tag(first) == tag::METHOD_TYPE);
                is_lambda && types.any(|name| self.find(name).is_some_and(|made| self.is_subtype(made, interface)))
            })
        })
    }

    /// The analyses rely on verified code, and so does any JVM that is given the optimised jar.
    pub(crate) fn verify(&mut self, class: &ClassFile) -> Result<(), String> {
        verify(class, &mut Lenient(self)).map_err(|error: VerifyError<Infallible>| error.to_string())
    }
}

/// Gives missing classes the benefit of the doubt: they may lie in code that no target reaches.
struct Lenient<'a>(&'a mut Program);

impl Hierarchy for Lenient<'_> {
    type Error = Infallible;

    fn is_interface(&mut self, name: &str) -> Result<bool, Infallible> {
        Ok(self.0.find(name).is_none_or(|class| self.0.is_interface(class)))
    }

    fn extends(&mut self, class: &str, ancestor: &str) -> Result<bool, Infallible> {
        let Some(chain) = self.0.find(class).map(|class| self.0.ancestry(class)) else { return Ok(true) };
        let is_broken = self.0.class(chain[chain.len() - 1]).name() != OBJECT;
        Ok(is_broken || chain.into_iter().any(|id| self.0.class(id).name() == ancestor))
    }

    fn foreign_protected(&mut self, _: &str, _: &str, _: &str, _: bool) -> Result<Option<String>, Infallible> {
        Ok(None)
    }
}
