//! Flags that have no effect because of others.

use super::Options;
use crate::plugins::{Jit, Offload};

impl Options {
    /// A sentence for each flag that another one cancels, or that Cortado cannot honour.
    pub fn cancellations(&self) -> Vec<String> {
        let has_passes = !self.disabled_passes.is_empty();
        let graph_flags = [
            ("--offload=always", self.offload == Some(Offload::Always) && self.gc.as_deref() != Some("gpu")),
            ("--opt-level", self.opt_level.is_some()),
            ("--inliner", self.inliner.is_some()),
            ("--pass", !self.added_passes.is_empty()),
            ("--disable-pass", has_passes),
            ("--rates", self.rates.is_some()),
            ("--advice", self.advice.is_some()),
            ("--record-advice", self.record_advice.is_some()),
        ];
        let jit_flags = [
            ("--adaptive", self.adaptive.is_some()),
            ("--dump", self.diagnostics.dump_folder.is_some()),
            ("--perf-map", self.perf_map),
        ];
        let gc_flags = [
            ("--gc-stress", self.gc_stress.is_some()),
            ("--gc-verify", self.gc_verify),
            ("-Xmn", self.sizes.nursery.is_some()),
        ];
        let wcet_flags =
            [("--wcet-target", !self.wcet_targets.is_empty()), ("--source-path", !self.source_path.is_empty())];
        let causes: [(_, _, &[_]); _] = [
            ("an inliner other than wcet", self.inliner.as_deref() != Some("wcet"), &wcet_flags),
            ("--jit=off", self.jit == Some(Jit::Off), &graph_flags),
            ("--jit=off", self.jit == Some(Jit::Off), &jit_flags),
            ("--jit=baseline", self.jit == Some(Jit::Baseline), &graph_flags),
            ("--adaptive=eager", self.adaptive.as_deref() == Some("eager"), &[("--rates", self.rates.is_some())]),
            ("--adaptive=counters", self.adaptive.as_deref() == Some("counters"), &[("--rates", self.rates.is_some())]),
            (
                "--advice",
                self.advice.is_some(),
                &[("--adaptive", self.adaptive.is_some()), ("--rates", self.rates.is_some())],
            ),
            ("--gc=none", self.gc.as_deref() == Some("none"), &gc_flags),
        ];
        let mut sentences = self.disclaimers.clone();
        for (cause, _, flags) in causes.into_iter().filter(|&(_, holds, _)| holds) {
            let given = flags.iter().filter(|&&(_, is_given)| is_given);
            sentences.extend(given.map(|(flag, _)| format!("{flag} has no effect with {cause}")));
        }
        sentences
    }
}
