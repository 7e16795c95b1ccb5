//! Gives the worst-case analysis the JDK's classes, and wires it into the JIT.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use cortado_api::{Inliner, Stream};
use cortado_graph::ProfileInliner;
use cortado_wcet_opt::{Analyser, CacheMode, MethodId, Program, TableModel, WcetInliner};

use crate::jvm::find_jdk;
use crate::{Context, Options, PluginError};

impl Options {
    /// Loads the class path for analysis, and finds `wcet_targets` in it.
    pub fn wcet_task(&self) -> Result<(Program, Vec<MethodId>), PluginError> {
        let library = cortado_jdk::base_classes(&find_jdk(self)?)?;
        let entries = cortado_jdk::locale::encode(self.property("java.class.path").unwrap_or(""));
        let entries: Vec<PathBuf> =
            env::split_paths(&entries).map(|entry| if entry == *"" { ".".into() } else { entry }).collect();
        let mut program = Program::load(&entries, &self.source_path, Box::new(library))?;
        let targets = self.wcet_targets.iter().map(|target| program.target(target)).collect::<Result<_, _>>()?;
        Ok((program, targets))
    }
}

/// Without a bound the program still runs, on the default inliner.
pub(crate) fn inliner(context: &Context<'_>) -> Result<Box<dyn Inliner>, PluginError> {
    let for_targets = || -> Result<Box<dyn Inliner>, PluginError> {
        if context.options.wcet_targets.is_empty() {
            return Err("name a method with --wcet-target=Class.method".into());
        }
        let (program, targets) = context.options.wcet_task()?;
        let analyser = Analyser::new(program, Arc::new(TableModel::jop()), CacheMode::AllFit);
        Ok(Box::new(WcetInliner::new(analyser, &targets, Box::new(ProfileInliner))?))
    };
    Ok(for_targets().unwrap_or_else(|reason| {
        Stream::Error.line(format_args!("cortado: there is no bound, so --inliner=profile is used: {reason}"));
        Box::new(ProfileInliner)
    }))
}
