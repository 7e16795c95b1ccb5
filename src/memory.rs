//! The sizes of the heap and of stacks: what was asked for, checked and completed with defaults.

use std::fs;
use std::path::Path;

use cortado_api::{HeapOptions, Stream};
use cortado_heap::MAX_HEAP;

use crate::Error;
use crate::options::Sizes;

const MIN_HEAP: usize = 2 << 20;
const DEFAULT_RAM_PERCENTAGE: f64 = 25.0;
const DEFAULT_STACK: usize = 1 << 20;
const STACK_RANGE: std::ops::RangeInclusive<usize> = 144 << 10..=1 << 30;

impl Sizes {
    pub(crate) fn heap(&self, verify: bool) -> Result<HeapOptions, Error> {
        let initial = self.initial_heap.filter(|&bytes| bytes != 0);
        let share = || {
            self.ram.unwrap_or_else(machine_memory) as f64 * self.ram_percentage.unwrap_or(DEFAULT_RAM_PERCENTAGE)
                / 100.0
        };
        let most = || cortado_heap::address_space_for_heap().clamp(MIN_HEAP, MAX_HEAP);
        let wanted = self.maximum_heap.unwrap_or_else(|| (share() as usize).min(most()).max(initial.unwrap_or(0)));
        if wanted < MIN_HEAP {
            return Err(Error::Size("Too small maximum heap"));
        }
        if initial > Some(wanted) {
            return Err(Error::Size("Initial heap size set to a larger value than the maximum heap size"));
        }
        if wanted > MAX_HEAP {
            Stream::Error.line(format_args!(
                "cortado: references have 32 bits, so the heap is limited to {} GB",
                MAX_HEAP >> 30
            ));
        }
        let maximum = wanted.min(MAX_HEAP);
        Ok(HeapOptions { maximum, initial: initial.map(|bytes| bytes.min(maximum)), nursery: self.nursery, verify })
    }

    pub(crate) fn stack(&self) -> Result<usize, Error> {
        match self.stack {
            None | Some(0) => Ok(DEFAULT_STACK),
            Some(bytes) if STACK_RANGE.contains(&bytes) => Ok(bytes),
            Some(_) => Err(Error::Size("Invalid thread stack size: specify at least 144k and at most 1g")),
        }
    }
}

/// The bytes of memory that this process may use.
fn machine_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let installed = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    group_limits(Path::new("/sys/fs/cgroup"), &groups).fold(installed as usize, usize::min)
}

/// The memory limits of the process's control `groups` and of those above them, under versions 2 and 1.
/// A container may have its own group mounted as the root, which is above any path.
fn group_limits(mount: &Path, groups: &str) -> impl Iterator<Item = usize> {
    let files = groups.lines().filter_map(move |line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, name) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|it| it == "memory") => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        Some(Path::new(group).ancestors().map(move |group| root.join(group).join(name)))
    });
    files.flatten().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_counts_wherever_it_is_above_the_process() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("apps/web/memory.max", "max\n"),
            ("apps/memory.max", "2000\n"),
            ("other/memory.max", "10\n"),
            ("memory/memory.limit_in_bytes", "3000\n"),
        ] {
            let file = mount.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, limit).unwrap();
        }
        let limits = |groups| Vec::from_iter(group_limits(mount.path(), groups));
        assert_eq!(limits("0::/apps/web\n"), [2000]);
        assert_eq!(limits("5:cpu:/other\n4:memory:/docker/1f\n"), [3000]);
    }
}
