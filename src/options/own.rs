//! The flags that `java` does not have.

use cortado_jdk::locale;
use std::num::NonZeroU64;

use cortado_api::{Level, Topic};
use cortado_jdk::Program;

use super::{Options, Query, UsageError};
use crate::CacheChoice;
use crate::plugins::Choice;

/// Applies `word` if it is one of Cortado's flags, and gives whether it was.
pub(super) fn apply(options: &mut Options, word: &str) -> Result<bool, UsageError> {
    let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    let flag = Flag { name, value };
    match name {
        "--jdk" => options.jdk = Some(locale::path(flag.text("DIR")?)),
        "--make-home" => options.query = Some(Query::MakeHome(locale::path(flag.text("DIR")?))),
        "--cache" => {
            options.cache = match flag.text("auto, --cache=off or --cache=DIR")? {
                "auto" => CacheChoice::Auto,
                "off" => CacheChoice::Off,
                folder => CacheChoice::Folder(locale::path(folder)),
            }
        }
        "--clear-cache" => options.clears_cache = flag.switch()?,
        "--gc" => options.gc = Some(flag.text("NAME")?.into()),
        "--gc-stress" => options.gc_stress = Some(flag.count()?),
        "--deopt-stress" => options.deopt_stress = Some(flag.count()?),
        "--gc-verify" => options.gc_verify = flag.switch()?,
        "--offload" => options.offload = Some(flag.fixed()?),
        "--gpu" => options.gpu = Some(flag.fixed()?),
        "--jit" => options.jit = Some(flag.fixed()?),
        "--opt-level" => {
            options.opt_level = Some(flag.choice([("2", Level::O2), ("1", Level::O1), ("0", Level::O0)])?)
        }
        "--adaptive" => options.adaptive = Some(flag.text("NAME")?.into()),
        "--rates" => options.rates = Some(locale::path(flag.text("FILE")?)),
        "--calibrate" => options.calibrate = Some(locale::path(flag.text("FILE")?)),
        "--advice" => options.advice = Some(locale::path(flag.text("FILE")?)),
        "--record-advice" => options.record_advice = Some(locale::path(flag.text("FILE")?)),
        "--inliner" => options.inliner = Some(flag.text("NAME")?.into()),
        "--wcet-target" => options.wcet_targets.push(flag.text("Class.method")?.into()),
        "--source-path" => options.source_path.extend(std::env::split_paths(&locale::encode(flag.text("DIR")?))),
        "--pass" => options.added_passes.push(flag.text("NAME")?.into()),
        "--disable-pass" => options.disabled_passes.push(flag.text("NAME")?.into()),
        "--emit-ptx" => {
            let names = flag.text("Class.method")?.rsplit_once('.').ok_or_else(|| flag.refuse("Class.method"))?;
            options.inspected = Some(Program::Inspect { class: names.0.into(), method: names.1.into() });
        }
        "--perf-map" => options.perf_map = flag.switch()?,
        "--plugins" => options.query = flag.switch()?.then_some(Query::Plugins),
        "--explain" => {
            for topic in value.unwrap_or("").split(',') {
                let topics = Topic::ALL.map(|topic| (topic.name(), topic));
                options.diagnostics.topics.push(Flag { name, value: Some(topic) }.choice(topics)?);
            }
        }
        "--dump" => options.diagnostics.dump_folder = Some(locale::path(flag.text("DIR")?)),
        "--dump-only" => options.diagnostics.dump_only = flag.text("TEXT")?.into(),
        "--stats" => options.stats = Some(locale::path(flag.text("FILE")?)),
        "--report" => options.report = Some(locale::path(flag.text("FILE")?)),
        _ => return Ok(false),
    }
    Ok(true)
}

impl UsageError {
    /// A flag's value is none of `names`.
    pub(crate) fn not_among<'a>(name: &str, value: Option<&str>, names: impl IntoIterator<Item = &'a str>) -> Self {
        let names = Vec::from_iter(names).join(", ");
        let expected = if names.is_empty() { "a plugin's name, and this program registers none" } else { "one of " };
        Flag { name, value }.refuse(&format!("{expected}{names}"))
    }
}

#[derive(Clone, Copy)]
struct Flag<'a> {
    name: &'a str,
    value: Option<&'a str>,
}

impl<'a> Flag<'a> {
    fn text(self, placeholder: &str) -> Result<&'a str, UsageError> {
        let missing = || UsageError(format!("{0} needs a value, as in {0}={placeholder}", self.name));
        self.value.filter(|value| !value.is_empty()).ok_or_else(missing)
    }

    fn count(self) -> Result<NonZeroU64, UsageError> {
        self.text("N")?.parse().map_err(|_| self.refuse("a number from 1 up"))
    }

    fn switch(self) -> Result<bool, UsageError> {
        if self.value.is_none() { Ok(true) } else { Err(UsageError(format!("{} takes no value", self.name))) }
    }

    fn fixed<C: Choice>(self) -> Result<C, UsageError> {
        self.choice(C::ALL.iter().map(|&(choice, name, _)| (name, choice)))
    }

    fn choice<T>(self, choices: impl IntoIterator<Item = (&'static str, T)> + Clone) -> Result<T, UsageError> {
        let chosen = choices.clone().into_iter().find(|choice| Some(choice.0) == self.value);
        let names = choices.into_iter().map(|choice| choice.0);
        chosen.map(|choice| choice.1).ok_or_else(|| UsageError::not_among(self.name, self.value, names))
    }

    fn refuse(self, expected: &str) -> UsageError {
        UsageError(format!("{}={} is not valid: expected {expected}", self.name, self.value.unwrap_or("")))
    }
}
