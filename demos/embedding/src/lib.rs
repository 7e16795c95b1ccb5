//! Cortado with one more plugin of each kind.

pub mod collector;
pub mod controller;
pub mod inliner;
pub mod pass;

use cortado::Jvm;

pub fn jvm() -> Jvm {
    Jvm::new()
        .controller("third-report", "optimises what has reported three times", |context| {
            Ok(controller::ThirdReport::new(context.highest_level))
        })
        .inliner("small", "inlines methods of up to -Dinline.bytes", |context| {
            Ok(inliner::Small { bytes: context.options.property("inline.bytes").unwrap_or("35").parse()? })
        })
        .pass("doubling", "turns x * 2.0 into x + x", |context| Ok(pass::Doubling(context.diagnostics.clone())))
        .collector("mark-sweep", "marks and sweeps, and moves nothing", |context| {
            Ok(collector::MarkSweep::new(context.heap)?)
        })
}
