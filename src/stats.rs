//! The counters of `--stats`.

use cortado_gpu::Gpu;
use serde_json::Value;

/// Each dot in a counter's name is a level of nesting.
pub(crate) fn to_json(gpu: &Gpu) -> String {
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
