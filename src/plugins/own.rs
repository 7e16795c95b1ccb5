//! The plugins that Cortado ships with. In each slot the default comes first.

use std::path::Path;
use std::str::FromStr;
use std::{fs, thread};

use cortado_adaptive::{Analytic, Counters, Eager, FormatError, Replay, Settings};
use cortado_api::{Collector, Controller, Offloader, Stream, processors};
use cortado_gc::{Accelerator, Generational, NoCollector};
use cortado_gc_gpu::{GpuMarker, When};
use cortado_graph::{NoInliner, ProfileInliner};
use cortado_offload::Mode;

use super::{Context, Offload, PluginError, Plugins};
use crate::Error;

pub(super) fn register(plugins: &mut Plugins) {
    plugins
        .collectors
        .add("generational", "a copying nursery and a compacting old space, traced in parallel", |context| {
            generational(context, None)
        })
        .add("gpu", "like generational, but full collections of large heaps mark on the device", |context| {
            generational(context, marker(context))
        })
        .add("none", "never collects, so a full heap is an OutOfMemoryError", |context| {
            Ok(Box::new(NoCollector::new(context.heap, context.diagnostics.clone()).map_err(Error::Heap)?))
        });
    plugins
        .controllers
        .add("analytic", "compiles in the background when that is expected to save time", analytic)
        .add("counters", "compiles in the background at fixed counts of calls and loop turns", |context| {
            Ok(Box::new(Counters::new(context.highest_level, processors())))
        })
        .add("eager", "compiles early and in the foreground, for tests", |context| {
            Ok(Box::new(Eager::new(context.highest_level)))
        });
    plugins
        .inliners
        .add("profile", "inlines the calls that the profile shows to be worth it", |_| Ok(Box::new(ProfileInliner)))
        .add("wcet", "inlines the calls that lower the worst-case bound of --wcet-target", crate::wcet::inliner)
        .add("none", "leaves calls as they are", |_| Ok(Box::new(NoInliner)));
}

fn generational(
    context: &Context<'_>,
    marker: Option<Box<dyn Accelerator>>,
) -> Result<Box<dyn Collector>, PluginError> {
    let collector = Generational::with_accelerator(context.heap, context.diagnostics.clone(), marker);
    Ok(Box::new(collector.map_err(Error::Heap)?))
}

fn marker(context: &Context<'_>) -> Option<Box<dyn Accelerator>> {
    let when = match context.options.offload.unwrap_or_default() {
        Offload::Auto => When::Worthwhile,
        Offload::Always | Offload::Marking => When::Always,
        Offload::Never => return None,
    };
    // Opening a device can take seconds, and the program need not wait for that.
    let opened = context.gpu.clone();
    _ = thread::Builder::new().name("gpu-open".into()).spawn(move || {
        _ = opened
            .wait()
            .inspect_err(|reason| Stream::Error.line(format_args!("cortado: --gc=gpu marks on the CPU: {reason}")));
    });
    Some(Box::new(GpuMarker::new(context.gpu.clone(), when)))
}

fn analytic(context: &Context<'_>) -> Result<Box<dyn Controller>, PluginError> {
    let mut settings = Settings::new(context.highest_level, processors());
    if let Some(path) = context.options.rates.as_ref().or(context.options.calibrate.as_ref()) {
        settings.rates = read(path)?;
    }
    Ok(Box::new(Analytic::new(settings)))
}

/// What takes the controller's place under `--advice`.
pub(super) fn replay(advice: &Path, context: &Context<'_>) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Replay::new(read(advice)?, context.highest_level)))
}

fn read<T: FromStr<Err = FormatError>>(path: &Path) -> Result<T, Error> {
    let bytes = fs::read(path).map_err(|error| Error::File(path.into(), error.into()))?;
    String::from_utf8_lossy(&bytes).parse().map_err(|error| Error::File(path.into(), Box::new(error)))
}

pub(super) fn offloader(context: &Context<'_>) -> Option<Box<dyn Offloader>> {
    let mode = match context.options.offload.unwrap_or_default() {
        Offload::Auto => Mode::Auto,
        Offload::Always => Mode::Always,
        Offload::Marking | Offload::Never => return None,
    };
    Some(Box::new(cortado_offload::Offload::new(
        mode,
        context.gpu.clone(),
        !context.options.avoids_avx512,
        context.diagnostics.clone(),
    )))
}
