//! Our header, against the current librdkafka's and against what the library exports.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::process::Command;

use crate::compiler::{compile, pkg_config, text_of};
use crate::library::{Library, current_prefix, prefix};

const INCLUDE: &str = "#include <librdkafka/rdkafka.h>\n#include <librdkafka/rdkafka_mock.h>\n";

/// Each structure, and its fields.
const LAYOUTS: &str = "
    err_desc code name desc
    topic_partition_s topic partition offset metadata metadata_size opaque err _private
    topic_partition_list_s cnt size elems
    message_s err rkt partition payload len key key_len offset _private
    vu_s vtype u u.cstr u.rkt u.i u.i32 u.i64 u.mem.ptr u.mem.size u.header.name u.header.val u.header.size u.headers u.ptr
    metadata_broker id host port
    metadata_partition id err leader replica_cnt replicas isr_cnt isrs
    metadata_topic topic partition_cnt partitions err
    metadata broker_cnt brokers topic_cnt topics orig_broker_id orig_broker_name
    group_member_info member_id client_id client_host member_metadata member_metadata_size member_assignment member_assignment_size
    group_info broker group err state protocol_type protocol members member_cnt
    group_list groups group_cnt";

fn preprocessed(flags: &[String], option: &str) -> String {
    text_of(Command::new("cc").args(flags).args(["-E", option, "-"]), INCLUDE)
}

fn current_flags() -> [String; 1] {
    [format!("-isystem{}/include", current_prefix().display())]
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// The declarations as gcc spells them, with no names for parameters.
fn prototypes(flags: &[String]) -> BTreeSet<String> {
    let listing = tempfile::NamedTempFile::new().unwrap();
    let mut gcc = Command::new("gcc");
    text_of(gcc.args(flags).args(["-fsyntax-only", "-xc", "-", "-aux-info"]).arg(listing.path()), INCLUDE);
    let listing = fs::read_to_string(listing).unwrap();
    let ours = listing.lines().filter(|line| line.contains("librdkafka/"));
    ours.filter_map(|line| Some(line.split_once("*/ extern ")?.1.into())).collect()
}

fn name_of(prototype: &str) -> &str {
    words(prototype.split_once(" (").unwrap().0).last().unwrap()
}

#[test]
fn every_prototype_is_librdkafkas() {
    let (ours, theirs) = (prototypes(&pkg_config(&["--cflags"])), prototypes(&current_flags()));
    let added: Vec<_> = ours.difference(&theirs).map(|prototype| name_of(prototype)).collect();
    assert_eq!(added, ["pollka_fd", "pollka_timeout_ms"]);
    assert_eq!(Vec::from_iter(theirs.difference(&ours)), [""; 0]);
}

fn exported(prefix: &std::path::Path) -> String {
    text_of(
        Command::new("nm").args(["-D", "--defined-only", "-j"]).arg(prefix.join("lib/librdkafka.so.1")),
        "",
    )
}

#[test]
fn every_name_of_librdkafkas_is_exported() {
    let (ours, theirs) = (exported(prefix()), exported(&current_prefix()));
    let wanted = Vec::from_iter(theirs.lines().filter(|name| name.starts_with("rd_kafka")));
    assert_eq!(wanted.len(), 505);
    assert_eq!(wanted.into_iter().find(|&name| !ours.lines().any(|own| own == name)), None);
}

#[test]
fn the_header_declares_exactly_what_is_exported() {
    let symbols = exported(prefix());
    let declared = prototypes(&pkg_config(&["--cflags"]));
    let declared: BTreeSet<_> = declared.iter().map(|prototype| name_of(prototype)).collect();
    let differing: Vec<_> = declared.symmetric_difference(&symbols.lines().collect()).copied().collect();
    assert!(differing.is_empty(), "{differing:?}");
}

#[test]
fn layouts_and_constants_are_librdkafkas_in_c_and_cpp() {
    let flags = pkg_config(&["--cflags", "--libs"]);
    let (code, macros) = (preprocessed(&flags[..1], "-P"), preprocessed(&flags[..1], "-dM"));
    let plain_macros =
        macros.lines().filter_map(|line| line.split(' ').nth(1)).filter(|name| !name.contains('('));
    let constants: BTreeSet<_> =
        words(&code).chain(plain_macros).filter(|name| name.starts_with("RD_KAFKA_")).collect();
    let their_code = preprocessed(&current_flags(), "-P");
    let mut their_errors = words(&their_code).filter(|name| name.starts_with("RD_KAFKA_RESP_ERR_"));
    assert_eq!(their_errors.find(|name| !constants.contains(name)), None);
    let layouts: Vec<Vec<_>> = LAYOUTS.trim().lines().map(|line| line.split_whitespace().collect()).collect();
    let defined = code.lines().filter(|line| line.contains("struct rd_kafka_") && line.ends_with('{'));
    assert_eq!(defined.count(), layouts.len());

    let mut numbers: Vec<String> = constants.iter().map(ToString::to_string).collect();
    numbers.extend(["RD_KAFKA_OFFSET_TAIL(3 + 4)", "rd_kafka_version()"].map(String::from));
    for layout in layouts {
        let name = format!("struct rd_kafka_{}", layout[0]);
        numbers.push(format!("sizeof({name})"));
        for field in &layout[1..] {
            numbers.extend([format!("offsetof({name}, {field})"), format!("sizeof((({name} *)0)->{field})")]);
        }
    }
    let mut program = format!("#include <stddef.h>\n{INCLUDE}int main(void) {{\n");
    for number in &numbers {
        writeln!(program, r#"printf("{number} %lld\n", (long long)({number}));"#).unwrap();
    }
    let source = prefix().with_file_name("numbers.c");
    fs::write(&source, program + "}\n").unwrap();
    let print = |compiler, flags: &[String]| {
        let program = compile(compiler, "numbers", std::slice::from_ref(&source), flags);
        text_of(&mut Library::Pollka.command(program), "")
    };
    let theirs = print("cc", &[&current_flags()[..], &["-lrdkafka".into()]].concat());
    for ours in [print("cc", &flags), print("c++", &flags)] {
        assert_eq!(ours.lines().count(), numbers.len());
        ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    }
}
