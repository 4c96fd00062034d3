//! The table says what its rows look like, and failures reach the user.

use crate::database::*;
use crate::programs::{put, values};
use crate::support::{Cluster, Message, kcat};

const AWKWARD: &str = r#"(values (1, 'one " quote'), (2, e'two\nlines\r'), (3, ''), (4, null), (5, e'a\tb,c|d\\e'), (6, '\.'), (7, 'я'))"#;

#[test]
fn rows_of_every_format_go_there_and_back_with_no_flags() {
    let mut session = Session::new();
    for format in [
        "'TEXT'",
        "'CSV'",
        "'TEXT' (delimiter '|' null 'nil')",
        r"'CSV' (delimiter ';' quote '''' escape '\')",
    ] {
        let topic = Cluster::old().topic("gp-format", 3);
        let sink = session.writable(&topic, "n int, t text", "", format);
        session.run(&format!("insert into {sink} select * from {AWKWARD} v"));
        assert_eq!(values(&topic).len(), 7, "{format}");
        let source = session.readable(&topic, "n int, t text", "", &format!("ALL FORMAT {format}"));
        let expected = session.run(&format!("select * from {AWKWARD} v order by 1"));
        assert_eq!(session.run(&format!("table {source} order by n")), expected, "{format}");
    }
}

#[test]
fn a_header_a_newline_and_no_delimiter_cost_no_row() {
    for format in [
        "'CSV' (header)",
        "'CSV' (newline 'CRLF')",
        "'TEXT' (header newline 'CR')",
        "'TEXT' (delimiter 'off' escape 'off')",
    ] {
        let mut feed = Feed::new("ALL", 100);
        feed.source = feed.session.readable(&feed.topic, "n int", "", &format!("ALL FORMAT {format}"));
        feed.assert_exact();
    }
}

#[test]
fn a_database_in_win1251_exchanges_utf8_unless_its_table_says_otherwise() {
    let name = Session::new().create("database", "template template0 encoding 'WIN1251'");
    let mut session = Session::in_database(&name);
    let cp1251 = b"\xef\xf0\xe8\xe2\xe5\xf2";
    for (flags, clause, written) in [
        ("", "", "привет".as_bytes()),
        ("", "ENCODING 'UTF8'", "привет".as_bytes()),
        ("-transcode=false", "", cp1251),
    ] {
        let topic = Cluster::old().topic("gp-encoding", 1);
        let sink = session.writable(&topic, "t text", flags, &format!("'CSV' {clause}"));
        session.run(&format!("insert into {sink} values ('привет')"));
        assert_eq!(kcat::read(&topic, &[])[0].value.as_deref(), Some(written));
        let source = session.readable(&topic, "t text", "", &format!("ALL FORMAT 'CSV' {clause}"));
        assert_eq!(session.run(&format!("table {source}")), ["привет"]);
    }
    let topic = Cluster::old().topic("gp-encoding", 1);
    put(&topic, 0, ["日本"]);
    let source = session.readable(&topic, "t text", "", "ALL FORMAT 'CSV'");
    session.fails(&format!("table {source}"), "offset 0: it has a character that the table's encoding lacks");
}

#[test]
fn keys_and_whole_messages_go_there_and_back_as_json_and_as_bytes() {
    let mut session = Session::new();
    let (json, bytes): (_, Vec<u8>) = ("{\n  \"a\": [1, \"x,\\\\.\"]\r\n}", (0..=255).collect());
    for format in ["'CSV'", "'TEXT'"] {
        for (columns, message) in [
            ("k text, v json", Message::new(json).with_key("a,\"b\"\t\\")),
            ("k bytea, v bytea", Message::new(&bytes).with_key(&bytes)),
            ("k bytea, v text", Message::new("\\N")),
            ("k text, v text", Message::new("").with_key("")),
        ] {
            let [from, to] = [(); 2].map(|()| Cluster::old().topic("gp-raw", 1));
            kcat::write(&from, std::slice::from_ref(&message), &[]);
            let source = session.readable(&from, columns, "-key -raw", &format!("ALL FORMAT {format}"));
            let sink = session.writable(&to, columns, "-key -raw", format);
            session.run(&format!("insert into {sink} table {source}"));
            assert_eq!(
                kcat::read(&to, &[]).iter().map(Message::content).collect::<Vec<_>>(),
                [message],
                "{format} {columns}"
            );
        }
    }
}

#[test]
fn a_binary_key_in_a_text_column_is_named() {
    let mut feed = Feed::new("ALL", 0);
    kcat::write(&feed.topic, &[Message::new("0").with_key([0, 255]).with_partition(2)], &[]);
    let source = feed.session.readable(&feed.topic, "k text, n int", "-key", "ALL FORMAT 'CSV'");
    feed.fails(&format!("table {source}"), "partition 2 offset 0: its key or value is binary");
    let source = feed.session.readable(&feed.topic, "k bytea, n int", "-key", "ALL FORMAT 'CSV'");
    assert_eq!(feed.run(&format!("select encode(k, 'hex'), n from {source}")), ["00ff|0"]);
}

#[test]
fn failures_reach_the_user_in_spite_of_the_redirect() {
    let (mut session, topic) = (Session::new(), Cluster::old().absent_topic("gp-absent"));
    for (flags, cause) in [("", "the topic does not exist"), ("-kafka-topik", "-kafka-topik")] {
        let source = session.readable(&topic, "n int", flags, "ALL FORMAT 'CSV'");
        session.fails(&format!("table {source}"), cause);
        let sink = session.writable(&topic, "n int", flags, "'CSV'");
        for count in [1, 1_000_000] {
            session.fails(&format!("insert into {sink} select generate_series(1, {count})"), cause);
        }
    }
}
