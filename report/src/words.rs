//! Figures and names as the page writes them.

use std::time::Duration;

use cortado_api::{Level, MethodName};

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn time(milliseconds: f64) -> String {
    let (figure, unit) = match milliseconds {
        0.0 => return "0 ms".into(),
        ..1.0 => (milliseconds * 1000.0, "µs"),
        1000.0.. => (milliseconds / 1000.0, "s"),
        _ => (milliseconds, "ms"),
    };
    let decimals = usize::from(figure < 10.0) + usize::from(figure < 100.0);
    format!("{figure:.decimals$} {unit}")
}

pub fn megabytes(bytes: usize) -> String {
    format!("{:.1} MB", bytes as f64 / f64::from(1 << 20))
}

pub fn percent(part: usize, whole: usize) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// `Class.method`
pub fn short_name(method: &MethodName) -> String {
    format!("{}.{}", method.class.rsplit('.').next().unwrap_or_default(), method.name)
}

/// What a compilation is for: `o2`, or `o2, the loop at 12`.
pub fn version(level: Level, loop_entry: Option<u32>) -> String {
    level.name().to_owned() + &loop_entry.map(|header| format!(", the loop at {header}")).unwrap_or_default()
}
