//! The baseline compiler: one pass over the bytecode, in the interpreter's frame, recording a profile.
//!
//! An instruction first looks at its operands and makes its checks, and only then changes the stack. So every rare case
//! can hand the frame to the interpreter as it was before the instruction.

mod arithmetic;
mod calls;
mod control;
mod objects;
mod profiling;
mod stack;

use cortado_api::abi::{MAX_COMPILED_FRAME, Stub, frame};
use cortado_api::profile::Profile;
use cortado_api::{
    Bailout, CompileRequest, CompiledCode, Compiler, Diagnostics, MethodInfo, MethodRef, Site, SiteFrame, VmView,
};
use cortado_classfile::{BlockId, Code, Flow, Instruction, InvokeKind, Kind};

use self::stack::{Item, Stack};
use crate::asm::{Assembler, Condition, Label, Source};
use crate::listing;
use crate::masm::{MacroAssembler, OutOfLine};

/// Compiles at [`Level::Baseline`](cortado_api::Level::Baseline).
#[derive(Clone, Copy, Default, Debug)]
pub struct BaselineCompiler;

// SAFETY: the code follows `abi`, and at every site the whole state is in the shared frame.
unsafe impl Compiler for BaselineCompiler {
    fn compile(
        &self,
        vm: &dyn VmView,
        request: CompileRequest,
        diagnostics: &Diagnostics,
    ) -> Result<CompiledCode, Bailout> {
        let info = vm.method(request.method);
        let code = info.code.ok_or_else(|| Bailout("the method has no bytecode".into()))?;
        let profile = vm.profile(request.method).ok_or_else(|| Bailout("the method has no profile".into()))?;
        let frame_size = frame::size(usize::from(code.max_locals) + usize::from(code.max_stack));
        if frame_size > MAX_COMPILED_FRAME {
            return Err(Bailout(format!("a frame of {frame_size} bytes is too large")));
        }
        let flow = Flow::new(code, info.pool);
        let mut masm = MacroAssembler::new(vm.target());
        let blocks = flow.blocks().iter().map(|_| masm.label()).collect();
        let mut translator = Translator {
            vm,
            method: request.method,
            info,
            code,
            flow: &flow,
            profile,
            masm,
            stack: Stack::new(code.max_locals),
            blocks,
            bci: 0,
            exit: None,
            type_recorder: None,
            sites: Vec::with_capacity(code.bytes.len() / 2 + 4),
        };
        translator.enter(frame_size);
        for block in 0..flow.blocks().len() as BlockId {
            translator.block(block);
        }
        let (compiled, length) = translator.finish()?;
        listing::dump(vm, request, &compiled, length, diagnostics);
        Ok(compiled)
    }
}

/// The instruction cannot be compiled as things stand, so the interpreter takes over there.
struct Unresolved;

struct Translator<'a> {
    vm: &'a dyn VmView,
    method: MethodRef,
    info: MethodInfo<'a>,
    code: &'a Code,
    flow: &'a Flow,
    profile: Profile<'a>,
    masm: MacroAssembler,
    stack: Stack,
    blocks: Vec<Label>,
    bci: u32,
    /// The code that leaves the current instruction to the interpreter, once a check has needed it.
    exit: Option<Label>,
    type_recorder: Option<Label>,
    sites: Vec<(Label, SiteFrame)>,
}

impl OutOfLine for Translator<'_> {
    fn assembler(&mut self) -> &mut Assembler {
        &mut self.masm
    }
}

impl Translator<'_> {
    fn block(&mut self, id: BlockId) {
        let block = self.flow.block(id);
        if !block.is_reachable {
            return;
        }
        self.masm.bind(self.blocks[id as usize]);
        self.stack.reset(self.flow.entry_stack(id));
        if block.is_loop_header {
            self.bci = block.start;
            self.loop_header();
        }
        for (bci, instruction) in self.flow.instructions(self.code, id) {
            (self.bci, self.exit) = (bci, None);
            if self.instruction(instruction).is_err() {
                return self.interpret();
            }
            if !instruction.falls_through() {
                return;
            }
        }
        self.flush();
    }

    fn instruction(&mut self, instruction: Instruction) -> Result<(), Unresolved> {
        use Instruction as I;
        match instruction {
            I::Nop => {}
            I::Null => self.push(Kind::Reference, Item::Constant(0)),
            I::Int(value) => self.push(Kind::Int, Item::Constant(value.into())),
            I::Long(value) => self.push(Kind::Long, Item::Constant(value)),
            I::Float(value) => self.push(Kind::Float, Item::float(value)),
            I::Double(value) => self.push(Kind::Double, Item::double(value)),
            I::Constant(index) => self.constant(index)?,
            I::Load(kind, local) => self.push(kind, Item::Local(local)),
            I::Store(kind, local) => self.store_local(kind, local),
            I::Increment(local, step) => self.increment(local, step),
            I::ArrayLoad(kind) => self.array_load(kind),
            I::ArrayStore(kind) => self.array_store(kind),
            I::Shuffle(shuffle) => self.shuffle(shuffle),
            I::Arithmetic(op, kind) => self.arithmetic(op, kind),
            I::Negate(kind) => self.negate(kind),
            I::Convert(from, to) => self.convert(from, to),
            I::Compare { kind, unordered } => self.compare(kind, unordered),
            I::If(comparison, condition, target) => self.branch(comparison, condition, target),
            I::Goto(target) => self.goto(target),
            I::Switch(switch) => self.switch(switch),
            I::Return(kind) => self.leave(kind),
            I::Jsr(_) | I::Ret(_) => return Err(Unresolved),
            I::GetStatic(_) | I::GetField(_) => self.get_field()?,
            I::PutStatic(_) | I::PutField(_) => self.put_field()?,
            I::Invoke(kind, index) => self.invoke(kind, index)?,
            I::InvokeDynamic { index, .. } => self.invoke(InvokeKind::Static, index)?,
            I::New(index) => self.new_instance(index)?,
            I::NewArray(element) => self.new_array(self.vm.primitive_array(element), element),
            I::NewReferenceArray(index) => {
                self.new_array(self.vm.array_of(self.class(index)?).ok_or(Unresolved)?, Kind::Reference);
            }
            I::NewMultiArray(index, dimensions) => self.new_multi_array(self.class(index)?, dimensions.into()),
            I::ArrayLength => self.array_length(),
            I::Throw => self.throw(),
            I::CheckCast(index) => self.check_cast(index),
            I::InstanceOf(index) => self.instance_of(index),
            I::MonitorEnter => self.monitor(Stub::MonitorEnter),
            I::MonitorExit => self.monitor(Stub::MonitorExit),
        }
        Ok(())
    }

    /// Records a site at which the lowest `depth` operands are in the frame.
    fn site(&mut self, return_address: Label, depth: usize) {
        self.sites.push((return_address, SiteFrame::Baseline { bci: self.bci as u16, depth: depth as u16 }));
    }

    /// Calls a stub, with the whole stack in the frame.
    fn call_stub(&mut self, stub: Stub, arguments: &[Source]) {
        let return_address = self.masm.call_stub(stub, arguments);
        self.site(return_address, self.stack.depth());
    }

    /// Leaves the current instruction, and the rest of the method, to the interpreter.
    fn interpret(&mut self) {
        self.copy_stack_to_frame();
        self.call_stub(Stub::Interpret, &[]);
    }

    /// Where to jump to have the interpreter execute the current instruction.
    fn exit(&mut self) -> Label {
        let exit = self.exit.unwrap_or_else(|| self.cold(Self::interpret));
        *self.exit.insert(exit)
    }

    fn interpret_if(&mut self, condition: Condition) {
        let exit = self.exit();
        self.masm.jump_if(condition, exit);
    }

    fn finish(self) -> Result<(CompiledCode, usize), Bailout> {
        let (code, length) = self.masm.finish()?;
        let site = |(label, frame)| Site { return_offset: code.offset(label), frame };
        let mut sites: Vec<_> = self.sites.into_iter().map(site).collect();
        sites.sort_by_key(|site| site.return_offset);
        let entries = (self.flow.blocks().iter().zip(self.blocks))
            .filter(|(block, _)| {
                block.is_reachable && (block.is_handler || block.is_loop_header || block.is_backward_target)
            })
            .map(|(block, label)| (block.start, code.offset(label)))
            .collect();
        let bytecode_bytes = self.code.bytes.len();
        Ok((CompiledCode { bytes: code.bytes, sites, entries, bytecode_bytes, ..CompiledCode::default() }, length))
    }
}
