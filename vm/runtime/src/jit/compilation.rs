//! Running one compilation and installing its result.

use std::fmt::Display;
use std::time::Instant;

use cortado_api::journal::Happening;
use cortado_api::{Bailout, CompileRequest, CompiledCode, Event, Level, Topic, VmView};
use cortado_cache::Recorder;

use crate::classes::hierarchy;
use crate::jit::cached::Loaded;
use crate::jit::view::View;
use crate::jit::{Installed, Jit, entry_place};
use crate::{Method, Thread, vm};

/// A method that has been deoptimised this often stays in baseline code.
const MAX_DEOPTIMISATIONS: u32 = 200;

pub(super) enum Failure {
    Bailout(Bailout),
    /// The program changed during the compilation, in a way that the code does not allow for.
    Outdated,
}

impl Jit {
    /// Compiles on `thread`, the current one, and installs the code. The thread may be running or stopped.
    pub(super) fn compile(&self, thread: &'static Thread, request: CompileRequest) -> Option<&'static Installed> {
        // SAFETY: the requests of unloaded methods leave the queue, and no class is freed during a compilation.
        let method = unsafe { Method::from_ref(request.method) };
        let (view, start) = (View::new(self, thread, method), Instant::now());
        let compiler = if request.level == Level::Baseline { &self.baseline } else { &self.optimiser }.as_ref()?;
        let lowered = CompileRequest { level: request.level.min(self.highest_level), ..request };
        let compiled = match method.tiers().versions.lock().deoptimisations {
            MAX_DEOPTIMISATIONS.. if request.level > Level::Baseline => Err(Bailout("it keeps deoptimising".into())),
            _ => Ok(()),
        };
        let cache = self.cache().filter(|_| request.level > Level::Baseline);
        let recorder = cache.map(|_| Recorder::new(&view, &Loaded, request.method));
        let seen: &dyn VmView = recorder.as_ref().map_or(&view, |recorder| recorder);
        let compiled = compiled.and_then(|()| {
            crate::faults::while_compiling(lowered, || compiler.compile(seen, lowered, &vm().diagnostics))
        });
        let (time, bytecode_bytes) = (start.elapsed(), compiled.as_ref().map_or(0, |code| code.bytecode_bytes));
        let packed = cache.zip(recorder).zip(compiled.as_ref().ok());
        let packed = packed.map(|((cache, recorder), code)| (cache, cache.pack(&recorder, request, code, time)));

        view.running(|_| {
            let outcome =
                compiled.map_err(Failure::Bailout).and_then(|code| self.install(&view, method, request, code));
            view.release_constants(outcome.as_ref().map_or(&[], |code| &code.constants));
            let subject = || format!("{} at {}", entry_place(method, request.loop_entry), lowered.level.name());
            let (event, diagnostics) = (Event::Compiled { request, bytecode_bytes, time }, &vm().diagnostics);
            let event = match &outcome {
                Ok(code) => {
                    packed.into_iter().for_each(|(cache, packed)| cache.store_code(code, packed));
                    count(lowered, method, bytecode_bytes as u64, time.as_nanos() as u64);
                    let sizes = || format!("{bytecode_bytes} bytes to {} in {time:.1?}", code.size);
                    diagnostics.explain(Topic::Jit, || format!("compiled {}: {}", subject(), sizes()));
                    event
                }
                Err(Failure::Outdated) => {
                    diagnostics.explain(Topic::Jit, || format!("dropped {}: classes changed meanwhile", subject()));
                    Event::Invalidated(request)
                }
                Err(Failure::Bailout(reason)) => {
                    note_bailout(subject, reason);
                    Event::Failed(request)
                }
            };
            if !method.version().is_unloaded() {
                if let Some(journal) = &diagnostics.journal {
                    let code_bytes = outcome.as_ref().map(|code| code.size).map_err(|failure| match failure {
                        Failure::Bailout(reason) => reason.to_string(),
                        Failure::Outdated => "classes changed meanwhile".into(),
                    });
                    let (method, CompileRequest { level, loop_entry, .. }) = (method.subject_in(journal), lowered);
                    journal.record(time, Happening::Compiled { method, level, loop_entry, bytecode_bytes, code_bytes });
                }
                self.report(event);
            }
            // After the report, so that the controller hears of the code before it can hear of its end.
            outcome.ok().inspect(|code| self.activate(code))
        })
    }

    pub(super) fn install(
        &self,
        view: &View,
        method: &'static Method,
        request: CompileRequest,
        mut code: CompiledCode,
    ) -> Result<&'static Installed, Failure> {
        let hierarchy = hierarchy::freeze();
        if view.is_outdated()
            || view.missed_an_offload()
            || !code.assumptions.iter().all(|&assumption| hierarchy.holds(assumption))
        {
            return Err(Failure::Outdated);
        }
        code.constants.sort_unstable();
        code.constants.dedup();
        let full = || {
            self.lacking_room.lock().push(request);
            Failure::Bailout(Bailout("the code cache is full".into()))
        };
        let installed = self.code.add(method, request, code, view.findings()).ok_or_else(full)?;
        installed.assumptions.iter().for_each(|&assumption| hierarchy.record(assumption, installed));
        Ok(installed)
    }
}

pub(super) fn note_bailout(subject: impl Fn() -> String, reason: impl Display) {
    vm().stats.bailouts.add(1);
    log::info!("cannot compile {}: {reason}", subject());
    vm().diagnostics.explain(Topic::Jit, || format!("cannot compile {}: {reason}", subject()));
}

fn count(request: CompileRequest, method: &Method, bytecode_bytes: u64, nanoseconds: u64) {
    let stats = &vm().stats;
    let (methods, bytes, time) = match request.level {
        Level::Interpreter | Level::Baseline => (&stats.baseline, &stats.baseline_bytes, &stats.baseline_ns),
        Level::O0 => (&stats.o0, &stats.optimised_bytes, &stats.optimised_ns),
        Level::O1 => (&stats.o1, &stats.optimised_bytes, &stats.optimised_ns),
        Level::O2 => (&stats.o2, &stats.optimised_bytes, &stats.optimised_ns),
    };
    methods.add(1);
    bytes.add(bytecode_bytes);
    time.add(nanoseconds);
    if request.level > Level::Baseline {
        stats.optimised_own_bytes.add(method.bytecode().bytes.len() as u64);
    }
    stats.osr.add(request.loop_entry.is_some().into());
}
