//! Writes the counters for `--stats`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use cortado_gpu::Gpu;
use serde_json::Value;

use crate::Error;

/// What to call at exit. The file is made at once, so that a bad path is refused before the program runs.
pub(crate) fn writer(path: Option<PathBuf>, gpu: Gpu) -> Result<Box<dyn Fn() + Send + Sync>, Error> {
    let Some(path) = path else { return Ok(Box::new(|| {})) };
    let file = File::create(&path).map_err(|error| Error::File(path.clone(), error.into()))?;
    Ok(Box::new(move || {
        if let Err(error) = (&file).write_all(to_json(&gpu).as_bytes()) {
            eprintln!("cortado: cannot write {}: {error}", path.display());
        }
    }))
}

/// Each dot in a counter's name is a level of nesting.
fn to_json(gpu: &Gpu) -> String {
    let (stats, traffic) = (&cortado_runtime::vm().stats, gpu.traffic());
    let device = [
        ("gpu.launches", traffic.launches),
        ("gpu.bytes_to_device", traffic.bytes_to_device),
        ("gpu.bytes_from_device", traffic.bytes_from_device),
    ];
    let mut root = Value::Null;
    for (name, count) in stats.named().into_iter().chain(device) {
        *name.split('.').fold(&mut root, |group, key| &mut group[key]) = count.into();
    }
    root["gpu"]["sites"] = stats.gpu_sites.lock().iter().cloned().collect();
    format!("{root:#}\n")
}
