//! HotSpot's own options: those that Cortado honours, those that it can only disclaim, and those that only tune.

use cortado_api::Topic;

use super::{Parser, UsageError};
use crate::plugins::Jit;

/// Beginnings of options that a program cannot do without, with the reason for refusing them.
const REFUSED: &[(&[&str], &str)] = &[
    (&["-agentlib:jdwp", "-Xrunjdwp"], "there is no debugger agent"),
    (&["-agentlib:", "-agentpath:", "-Xrun"], "there is no JVMTI for native agents, though -javaagent works"),
    (&["-Xshare:dump"], "the start-up cache takes the place of class data archives"),
];

/// Beginnings of options that ask for something that will not happen, with the reason that the warning gives.
const DISCLAIMED: &[(&[&str], &str)] = &[
    (&["-XX:+HeapDump"], "there are no heap dumps"),
    (&["-XX:StartFlightRecording", "-XX:FlightRecorderOptions"], "there is no Flight Recorder"),
    (&["-XX:NativeMemoryTracking=s", "-XX:NativeMemoryTracking=d"], "native memory is not tracked"),
    (
        &["-XX:ArchiveClassesAtExit", "-XX:DumpLoadedClassList", "-XX:AOTCacheOutput"],
        "the start-up cache takes the place of class data archives",
    ),
    (&["-XX:OnError="], "no command is run after a crash"),
    (&["-XX:Flags="], "use -XX:VMOptionsFile or @FILE"),
    (&["-Xverify:none", "-noverify"], "classes other than the JDK's are always verified"),
    (&["-Xcheck:jni"], "JNI calls get no extra checks"),
    (&["-Xcomp"], "--adaptive=eager comes closest"),
    (&["-Xlog", "-verbose:", "-XX:+Print"], "the logs are -verbose:class, -verbose:gc and --explain"),
    (&["-splash:"], "there is no splash screen"),
    (&["--finalization=disabled"], "finalizers always run"),
    (&["--illegal-access="], "the JDK dropped it in release 17"),
];

/// Beginnings of options that only tune HotSpot. Scripts are full of them, and no program's meaning needs them.
const TUNING: &[&str] = &[
    "-server",
    "-client",
    "-XX:",
    "-Xshare:",
    "-Xmixed",
    "-Xbatch",
    "-Xverify",
    "-Xnoclassgc",
    "-Xdebug",
    "-Xdiag",
    "-Xfuture",
    "-Xminf",
    "-Xmaxf",
    "--finalization=enabled",
];

impl Parser {
    /// Applies `word` if it is one of HotSpot's options, and gives whether it was.
    pub(super) fn hotspot_option(&mut self, word: &str) -> Result<bool, UsageError> {
        if self.size_option(word)? || self.switch_option(word) || self.valued_option(word)? || self.log_option(word) {
            return Ok(true);
        }
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| word.starts_with(prefix));
        if let Some((_, reason)) = REFUSED.iter().find(|entry| starts(entry.0)) {
            return Err(UsageError(format!("Cortado does not support {word}: {reason}")));
        }
        match DISCLAIMED.iter().find(|entry| starts(entry.0)) {
            Some((_, reason)) => self.options.disclaimers.push(format!("{word} has no effect: {reason}")),
            None if starts(TUNING) => log::info!("ignoring {word}"),
            None => return Ok(false),
        }
        Ok(true)
    }

    fn size_option(&mut self, word: &str) -> Result<bool, UsageError> {
        let sizes = &mut self.options.sizes;
        let places: [(&[&str], _, _); _] = [
            (&["-Xmx", "-mx", "-XX:MaxHeapSize="], &mut sizes.maximum_heap, "maximum heap size"),
            (&["-Xms", "-ms", "-XX:InitialHeapSize="], &mut sizes.initial_heap, "initial heap size"),
            (&["-Xmn"], &mut sizes.nursery, "young generation size"),
            (&["-Xss", "-ss"], &mut sizes.stack, "thread stack size"),
            (&["-XX:MaxRAM="], &mut sizes.ram, "memory size"),
            (&["-XX:MaxDirectMemorySize="], &mut sizes.direct_memory, "maximum direct memory size"),
        ];
        for (prefixes, place, what) in places {
            if let Some(text) = prefixes.iter().find_map(|prefix| word.strip_prefix(prefix)) {
                *place = Some(parse_size(text).ok_or_else(|| UsageError(format!("Invalid {what}: {word}")))?);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `-XX:+Name`, `-XX:-Name`, and the options that stand for one.
    fn switch_option(&mut self, word: &str) -> bool {
        let (name, is_on) = match (word, word.strip_prefix("-XX:+"), word.strip_prefix("-XX:-")) {
            ("-Xrs", ..) => ("ReduceSignalUsage", true),
            ("-Xint", ..) => {
                self.options.jit = Some(Jit::Off);
                return true;
            }
            (_, Some(name), _) => (name, true),
            (_, _, Some(name)) => (name, false),
            _ => return false,
        };
        let switches = &mut self.options.switches;
        match name {
            "IgnoreUnrecognizedVMOptions" => self.ignores_unrecognised = is_on,
            "ReduceSignalUsage" => switches.leaves_signals = is_on,
            "DisableAttachMechanism" => switches.refuses_attach = is_on,
            "EnableDynamicAgentLoading" => switches.allows_late_agents = Some(is_on),
            "DisableExplicitGC" => switches.ignores_explicit_gc = is_on,
            "ShowCodeDetailsInExceptionMessages" => switches.omits_null_details = !is_on,
            "ExitOnOutOfMemoryError" => switches.exits_on_out_of_memory = is_on,
            "CrashOnOutOfMemoryError" => switches.aborts_on_out_of_memory = is_on,
            _ => return false,
        }
        true
    }

    /// `-XX:Name=value`
    fn valued_option(&mut self, word: &str) -> Result<bool, UsageError> {
        let Some((name, value)) = word.strip_prefix("-XX:").and_then(|rest| rest.split_once('=')) else {
            return Ok(false);
        };
        let invalid = |what: &str| UsageError(format!("Invalid {what}: {word}"));
        let options = &mut self.options;
        match name {
            "MaxRAMPercentage" => {
                let percentage = value.parse().ok().filter(|percentage| (0.0..=100.0).contains(percentage));
                options.sizes.ram_percentage = Some(percentage.ok_or_else(|| invalid("percentage"))?);
            }
            "ThreadStackSize" => {
                let bytes = parse_size(value).and_then(|kilobytes| kilobytes.checked_mul(1024));
                options.sizes.stack = Some(bytes.ok_or_else(|| invalid("thread stack size"))?);
            }
            "ActiveProcessorCount" => {
                let count: i32 = value.parse().map_err(|_| invalid("processor count"))?;
                options.switches.processors = count.max(0).cast_unsigned().try_into().ok();
            }
            "UseAVX" => options.avoids_avx512 = value.parse::<u8>().map_err(|_| invalid("AVX level"))? < 3,
            "ErrorFile" => options.crash_file = Some(value.into()),
            "OnOutOfMemoryError" => options.switches.on_out_of_memory.push(value.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The logs that Cortado has too. One that is sent to a file is not among them.
    fn log_option(&mut self, word: &str) -> bool {
        match word.trim_end_matches(":stdout").trim_end_matches("=info") {
            "-verbose" | "-verbose:class" | "-Xlog:class+load" => self.options.switches.logs_classes = true,
            "-verbose:gc" | "-verbosegc" | "-Xlog:gc" | "-Xlog:gc*" | "-XX:+PrintGC" | "-XX:+PrintGCDetails" => {
                self.options.diagnostics.topics.push(Topic::Gc)
            }
            quieter => return quieter == "-Xlog:disable" || quieter.starts_with("-Xlog:") && quieter.contains("=off"),
        }
        true
    }
}

/// A number of bytes, perhaps followed by `k`, `m`, `g` or `t`.
fn parse_size(text: &str) -> Option<usize> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| unit.eq_ignore_ascii_case(known))?;
    digits.parse::<usize>().ok()?.checked_mul(1 << (10 * power))
}
