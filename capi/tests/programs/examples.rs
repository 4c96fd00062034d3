//! The programs in `examples/`.

use std::path::PathBuf;
use std::process::Command;

use crate::compiler::{compile, pkg_config, source, text_of};
use crate::library::Library;
use crate::support::{Cluster, Message, kcat};

const STORED: &str = "stored one at offset 0\nstored two at offset 1\nstored three at offset 2\n";

fn example(name: &str, program: &str, flags: &[String]) -> PathBuf {
    compile("cc", program, &[source(&format!("examples/{name}.c"))], flags)
}

#[test]
fn the_examples_run_the_same_on_both_libraries_with_either_header() {
    for (header, flags) in
        [("own", pkg_config(&["--cflags", "--libs"])), ("debian", vec!["-lrdkafka".into()])]
    {
        let [producer, consumer] =
            ["producer", "consumer"].map(|name| example(name, &format!("{name}-{header}"), &flags));
        for library in Library::BOTH {
            let topic = Cluster::main().topic("example", 1);
            let place = [topic.cluster().bootstrap(), topic.name()];
            assert_eq!(text_of(library.command(&producer).args(place), "one\ntwo\nthree"), STORED);
            let read =
                |count| text_of(library.command(&consumer).args(place).args([topic.name(), count]), "");
            assert_eq!(read("2"), "offset 0: one\noffset 1: two\n", "{library:?}");
            assert_eq!(read("1"), "offset 2: three\n", "{library:?}");
        }
    }
}

#[test]
fn a_program_runs_two_handles_in_its_own_loop() {
    let program = example("event_loop", "event_loop", &pkg_config(&["--cflags", "--libs"]));
    let [from, to] = ["from", "to"].map(|label| Cluster::main().topic(label, 1));
    let messages: Vec<_> = (0..500).map(|number| Message::new(number.to_string()).with_key("k")).collect();
    kcat::write(&from, &messages, &[]);
    let arguments = [from.cluster().bootstrap(), from.name(), to.name(), "500"];
    let said = text_of(Library::Pollka.command(program).args(arguments), "");
    assert_eq!(said, "copied 500 messages, with 0 threads of the library's\n");
    assert_eq!(kcat::read(&to, &[]).iter().map(Message::content).collect::<Vec<_>>(), messages);
}

#[test]
fn the_static_library_links_by_pkg_config_and_runs() {
    let mut flags = pkg_config(&["--cflags", "--libs", "--static"]);
    flags.iter_mut().filter(|flag| *flag == "-lrdkafka").for_each(|flag| *flag = "-l:librdkafka.a".into());
    let program = example("producer", "producer-static", &flags);
    assert!(!text_of(Command::new("ldd").arg(&program), "").contains("librdkafka"));
    let topic = Cluster::main().topic("static", 1);
    let place = [topic.cluster().bootstrap(), topic.name()];
    assert_eq!(text_of(Command::new(program).args(place), "one\ntwo\nthree\n"), STORED);
}
