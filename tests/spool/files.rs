//! Who may use a spool's files, and when they are written.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pollka::{ErrorKind, Producer, SpoolError};

use crate::child::{self, Child};
use crate::folder::{Folder, OFFLINE, config, deliver, spool_values};
use crate::support::Cluster;

#[test]
fn a_second_process_is_locked_out_until_the_first_is_done() {
    if let Some([directory]) = child::arguments() {
        return match Producer::new(config(&directory, OFFLINE)) {
            Ok(producer) => child::tell("opened", producer.queued_records()),
            Err(error) if error.kind() == ErrorKind::Spool(SpoolError::Locked) => child::tell("locked", 0),
            Err(error) => panic!("{error}"),
        };
    }
    let folder = Folder::new();
    let mut producer = folder.open(OFFLINE);
    spool_values(&mut producer, &Cluster::auto().absent_topic("spool-lock"), &[(1, "a")]);
    assert_eq!(Child::start(&[folder.path()]).next(), Some(("locked".into(), 0)));
    producer.close(0, |_| {}).unwrap();
    assert_eq!(Child::start(&[folder.path()]).next(), Some(("opened".into(), 1)));
}

#[test]
#[expect(unsafe_code, reason = "std cannot fork")]
fn a_forked_child_that_drops_the_producer_leaves_its_parent_the_lock() {
    let folder = Folder::new();
    let (producer, mut status) = (folder.open(OFFLINE), -1);
    // SAFETY: the child only frees memory and closes files, which glibc allows after a fork.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            drop(producer);
            libc::_exit(0);
        }
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
    let second = Producer::new(config(folder.path(), OFFLINE));
    assert_eq!(second.unwrap_err().kind(), ErrorKind::Spool(SpoolError::Locked));
}

#[test]
fn the_folder_and_its_files_are_private() {
    let folder = Folder::new();
    let mut producer = folder.open(OFFLINE);
    spool_values(&mut producer, &Cluster::auto().absent_topic("spool-private"), &[(1, "a")]);
    producer.sync().unwrap();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let modes: Vec<_> = fs::read_dir(&folder.0).unwrap().map(|file| mode(file.unwrap().path())).collect();
    assert_eq!((mode(folder.0.clone()), modes), (0o700, vec![0o600; 2]));
}

#[test]
fn another_programs_file_called_state_is_not_overwritten() {
    let folder = Folder::new();
    fs::create_dir_all(&folder.0).unwrap();
    fs::write(folder.0.join("state"), "valve=open\n").unwrap();
    let error = Producer::new(config(folder.path(), OFFLINE)).unwrap_err();
    assert!(error.to_string().contains("a folder of its own"), "{error}");
    assert_eq!(fs::read(folder.0.join("state")).unwrap(), b"valve=open\n");
}

#[test]
fn an_empty_spool_opens_after_its_state_is_destroyed() {
    let folder = Folder::new();
    drop(folder.open(OFFLINE));
    fs::write(folder.0.join("state"), [0xff; 8192]).unwrap();
    assert_eq!(folder.open(OFFLINE).queued_records(), 0);
}

#[test]
fn records_delivered_before_a_sync_is_due_are_never_written() {
    let (folder, topic) = (Folder::new(), Cluster::auto().topic("spool-unwritten", 1));
    let config = config(folder.path(), topic.cluster().bootstrap()).spool_sync_ms(3_600_000);
    let mut producer = Producer::new(config).unwrap();
    let state = fs::read(folder.0.join("state")).unwrap();
    for token in 0..20 {
        spool_values(&mut producer, &topic, &[(token, "a")]);
        assert_eq!(deliver(&mut producer), [token]);
    }
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
    assert!(fs::read(folder.0.join("state")).unwrap() == state);
}
