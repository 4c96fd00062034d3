//! Debian's librdkafka++, which is a layer over whichever C library is loaded.

use crate::compiler::{compile, source, text_of};
use crate::library::Library;
use crate::support::Cluster;

#[test]
fn a_cpp_program_copies_a_message_in_a_transaction() {
    let program = compile("c++", "wrapper", &[source("tests/c/wrapper.cpp")], &["-lrdkafka++".into()]);
    for library in Library::BOTH {
        let topic = Cluster::main().topic("cpp", 1);
        let printed =
            text_of(library.command(&program).args([Cluster::main().bootstrap(), topic.name()]), "");
        assert_eq!(printed, "0 copy again\n2 copy again again\n1 3\n");
    }
}
