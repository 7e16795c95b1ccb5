//! Files that are damaged, exposed or too many.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use cortado_cache::{Folder, Key};

fn key(number: u32) -> Key {
    Key::default().with(number)
}

fn folder(parent: &tempfile::TempDir) -> Folder {
    Folder::new(parent.path().join("cache"))
}

#[test]
fn any_damage_is_noticed() {
    let (parent, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let (folder, contents) = (folder(&parent), Vec::from_iter((0..5000).map(|_| random.u8(..))));
    folder.write(key(1), |out| out.write_all(&contents)).unwrap();
    let whole = fs::read(folder.file(key(1))).unwrap();
    assert_eq!(folder.read(key(1)).unwrap(), contents);
    for round in 0..200 {
        let (mut damaged, at) = (whole.clone(), random.usize(..whole.len()));
        if round % 2 == 0 {
            damaged[at] ^= 1 << random.u8(..8)
        } else {
            damaged.truncate(at)
        }
        fs::write(folder.file(key(1)), damaged).unwrap();
        assert!(folder.read(key(1)).is_err());
    }
}

#[test]
fn a_file_counts_only_under_its_own_key() {
    let parent = tempfile::tempdir().unwrap();
    let folder = folder(&parent);
    folder.write(key(1), |out| out.write_all(b"contents")).unwrap();
    fs::rename(folder.file(key(1)), folder.file(key(2))).unwrap();
    assert!(folder.read(key(2)).is_err());
}

#[test]
fn what_others_can_write_is_not_used() {
    let parent = tempfile::tempdir().unwrap();
    let folder = folder(&parent);
    folder.write(key(1), |out| out.write_all(b"contents")).unwrap();
    for (path, exposed, private) in [(folder.file(key(1)), 0o620, 0o600), (folder.path.clone(), 0o703, 0o700)] {
        fs::set_permissions(&path, Permissions::from_mode(exposed)).unwrap();
        assert!(folder.read(key(1)).unwrap_err().to_string().contains("can be written by other users"));
        fs::set_permissions(&path, Permissions::from_mode(private)).unwrap();
        assert!(folder.read(key(1)).is_ok());
    }
}

#[test]
fn the_least_recently_used_goes_first() {
    let parent = tempfile::tempdir().unwrap();
    let folder = Folder { most_bytes: 3500, ..folder(&parent) };
    for number in 0..3 {
        folder.write(key(number), |out| out.write_all(&[0; 1000])).unwrap();
        let written = SystemTime::now() - Duration::from_mins((9 - number).into());
        File::open(folder.file(key(number))).unwrap().set_modified(written).unwrap();
    }
    folder.read(key(0)).unwrap();
    folder.write(key(3), |out| out.write_all(&[0; 1000])).unwrap();
    assert_eq!([0, 1, 2, 3].map(|number| folder.file(key(number)).exists()), [true, false, true, true]);
}
