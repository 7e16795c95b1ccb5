//! Gives each inlined method a receiver of its own class, and tells two receivers apart.
//!
//! Type checks are dear. Where the receiver is a parameter they are made once, on entry to the caller.

use cortado_classfile::{Instruction, Kind, instructions, op};

use super::listing::{Item, Listing, Op};
use super::{Inlined, POOL_IS_FULL, Purpose, Site};
use crate::program::ClassId;
use crate::{Analyser, MethodId};

const fn load(local: u16) -> Op {
    Op::Load(Kind::Reference, local)
}

const fn store(local: u16) -> Op {
    Op::Store(Kind::Reference, local)
}

impl Analyser {
    /// The code for the start of the caller, and the code that takes the place of the call.
    pub(super) fn dispatch(
        &mut self,
        site: &Site,
        receivers: &[MethodId],
        listing: &mut Listing,
    ) -> Inlined<[Vec<Item>; 2]> {
        let object = site.steady_receiver.unwrap_or(site.base);
        let (checks, bodies) = match *receivers {
            [only] => {
                let cast = self.cast(site, only)?.map_or(Vec::new(), |cast| vec![load(object), cast, store(object)]);
                (cast, self.expand(site, only, listing)?)
            }
            [first, second] => self.guard(site, object, [first, second], listing)?,
            _ => return Err(format!("it has {} possible receivers", receivers.len())),
        };
        let checks = site.items(checks);
        Ok(if site.steady_receiver.is_some() { [checks, bodies] } else { [Vec::new(), [checks, bodies].concat()] })
    }

    /// Checks that put the object in one of two spare locals, and both methods behind a test of which it is in.
    fn guard(
        &mut self,
        site: &Site,
        object: u16,
        [first, second]: [MethodId; 2],
        listing: &mut Listing,
    ) -> Inlined<(Vec<Op>, Vec<Item>)> {
        let mut is_decisive = |method: MethodId| {
            let is_own_class = self.program.is_own(method.class) && !self.program.is_interface(method.class);
            let classes = self.program.instances_of(method.class).filter(|_| is_own_class);
            classes.is_some_and(|all| all.iter().all(|&class| self.program.select(class, method) == Some(method)))
        };
        let mut orders = [(first, second), (second, first)].into_iter();
        let (tested, other) =
            orders.find(|&(tested, _)| is_decisive(tested)).ok_or("no test tells its receivers apart")?;
        let [is_other, checked, runs_other, end] = [(); 4].map(|()| listing.new_label());
        let (as_tested, as_other) = (site.spare, site.spare + 1);
        let mut checks =
            vec![load(object), self.class_test(site, op::INSTANCEOF, tested.class)?, Op::Jump(op::IFEQ, is_other)];
        for (method, [own, unused], rest) in [
            (tested, [as_tested, as_other], vec![Op::Jump(op::GOTO, checked), Op::Label(is_other)]),
            (other, [as_other, as_tested], vec![Op::Label(checked)]),
        ] {
            checks.extend([load(object)].into_iter().chain(self.cast(site, method)?));
            checks.extend([store(own), Op::plain(op::ACONST_NULL), store(unused)].into_iter().chain(rest));
        }
        let bodies = [
            site.items([load(as_tested), Op::Jump(op::IFNULL, runs_other), load(as_tested), store(site.base)]),
            self.expand(site, tested, listing)?,
            site.items([Op::Jump(op::GOTO, end), Op::Label(runs_other), load(as_other), store(site.base)]),
            self.expand(site, other, listing)?,
            site.items([Op::Label(end)]),
        ];
        Ok((checks, bodies.concat()))
    }

    /// The cast that a verifier needs before the receiver can serve as the callee's `this`.
    fn cast(&mut self, site: &Site, callee: MethodId) -> Inlined<Option<Op>> {
        let outline = self.outline(callee)?;
        let uses_this =
            instructions(&outline.body.code.bytes).any(|(_, it)| it == Instruction::Load(Kind::Reference, 0));
        let is_known = site.receiver_type.is_none_or(|known| self.program.is_subtype(known, callee.class));
        if is_known || !uses_this || site.purpose == Purpose::Jit || self.program.is_interface(callee.class) {
            return Ok(None);
        }
        self.class_test(site, op::CHECKCAST, callee.class).map(Some)
    }

    fn class_test(&mut self, site: &Site, opcode: u8, class: ClassId) -> Inlined<Op> {
        let name = self.program.class(class).name().to_owned();
        if site.purpose == Purpose::Jar {
            self.program.may_name(site.caller.class, &name)?;
        }
        Ok(Op::with_index(opcode, self.program.class_mut(site.caller.class).pool.add_class(&name).ok_or(POOL_IS_FULL)?))
    }
}
