//! The comments by which a program says which of its loops and streams must be offloaded.

/// The statement that follows must run on the device.
const ON_DEVICE: &str = "// offloaded";
/// The loop on this line must run on all cores if there is no device.
const ON_CORES: &str = "// on all cores";

/// The line of the first mark that `--explain=gpu` does not bear out, if that is among the flags.
pub fn first_unmet(class: &str, source: &str, flags: &str, log: &str) -> Option<usize> {
    let lines: Vec<&str> = source.lines().filter(|_| flags.contains("--explain=gpu")).collect();
    let has_moved = |index: usize, venue: &str| {
        let place = format!("{class}.java:{}: ", index + 1);
        log.lines().any(|said| said.contains(&place) && said.contains(" runs on ") && said.contains(venue))
    };
    let is_unmet = |&index: &usize| match lines[index].strip_suffix(ON_DEVICE) {
        _ if flags.contains("--gpu=off") => lines[index].ends_with(ON_CORES) && !has_moved(index, "cores"),
        Some(indent) => {
            let goes_on =
                |&later: &usize| lines[later].strip_prefix(indent).is_some_and(|rest| rest.starts_with([' ', '}']));
            !(index + 2..lines.len()).take_while(goes_on).chain([index + 1]).any(|line| has_moved(line, "the GPU"))
        }
        None => false,
    };
    (0..lines.len()).find(is_unmet).map(|index| index + 1)
}
