//! One run, and the figure that it gives.

use std::fs::{self, File};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::target;

#[derive(Clone, Copy)]
pub enum Figure {
    /// The median of the later half of the program's rounds, or the whole run if it has none.
    WarmTime,
    WholeTime,
    /// The most that was resident.
    Memory,
}

pub struct Run {
    pub output: Vec<u8>,
    pub figure: f64,
}

impl Figure {
    pub fn unit(self) -> &'static str {
        if let Figure::Memory = self { "MB" } else { "ms" }
    }

    pub fn measure(self, command: &mut Command, status: i32) -> Result<Run> {
        let (output, errors) = (target()?.join("bench-output"), target()?.join("bench-errors"));
        command.stdout(File::create(&output)?).stderr(File::create(&errors)?);
        let start = Instant::now();
        let ended = command.spawn().with_context(|| format!("cannot start {command:?}"))?.wait4()?;
        let whole = start.elapsed().as_secs_f64() * 1e3;
        let errors = String::from_utf8_lossy(&fs::read(errors)?).into_owned();
        ensure!(ended.status.code() == Some(status), "{command:?} failed ({}):\n{errors}", ended.status);
        let round = |line: &str| Some(line.strip_prefix("round_ns ")?.parse::<f64>().ok()? / 1e6);
        let mut rounds: Vec<f64> = errors.lines().filter_map(round).collect();
        let figure = match (self, rounds.len()) {
            (Figure::Memory, _) => ended.rusage.maxrss as f64 / f64::from(1 << 20),
            (Figure::WholeTime, _) | (_, 0) => whole,
            (Figure::WarmTime, count) => median(&mut rounds[count / 2..]),
        };
        Ok(Run { output: fs::read(output)?, figure })
    }
}

pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
