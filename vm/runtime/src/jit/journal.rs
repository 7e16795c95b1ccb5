//! Methods, code and stacks as the journal and `--explain=jit` hear of them.

use std::time::Duration;

use cortado_api::journal::{Happening, Journal, StackFrame, Subject};
use cortado_api::{Level, MethodName, Topic};

use crate::execution::{Frame, JavaFrame};
use crate::jit::{Installed, source_line};
use crate::{Method, vm};

impl Method {
    pub(super) fn full_name(&'static self) -> MethodName {
        let class = self.class();
        let own = class.name.rsplit_once('+').filter(|_| class.is_hidden).map_or(&*class.name, |(own, _)| own);
        MethodName {
            class: own.replace('/', "."),
            name: self.name.into(),
            descriptor: self.descriptor.into(),
            source: source_line(JavaFrame { method: self, bci: 0 }),
        }
    }

    pub(super) fn subject_in(&'static self, journal: &Journal) -> Subject {
        journal.subject(self.as_ref(), || self.full_name())
    }
}

impl Installed {
    /// Says why the code is being dropped.
    pub(super) fn explain_end(&self, verb: &str, reason: impl Fn() -> String) {
        let (diagnostics, level) = (&vm().diagnostics, self.request.level);
        diagnostics.explain(Topic::Jit, || format!("{verb} {}: {}", self.method.full_name(), reason()));
        if let Some(journal) = &diagnostics.journal {
            let method = self.method.subject_in(journal);
            journal.record(Duration::ZERO, Happening::Deoptimised { method, level, reason: reason() });
        }
    }
}

/// Records a sample of these frames, innermost first, if a journal is kept.
pub(super) fn sample(frames: impl Iterator<Item = Frame>) {
    let Some(journal) = &vm().diagnostics.journal else { return };
    let stack = frames.flat_map(|frame| {
        let level = frame.code().map_or(Level::Interpreter, |code| code.request.level);
        let inlined = frame.activations().count() - 1;
        let describe = move |(depth, at): (usize, JavaFrame)| StackFrame {
            method: at.method.subject_in(journal),
            level,
            is_inlined: depth < inlined,
        };
        frame.activations().enumerate().map(describe)
    });
    journal.sample(&stack.collect::<Vec<_>>());
}
