//! Addresses that a broker should never advertise.

use pollka::{Admin, Config};

use crate::fake::{self, Script};

#[test]
fn an_advertised_port_that_is_out_of_range_is_refused_and_not_cut_down() {
    let port = fake::start(Script { port_shift: 1 << 16, ..Default::default() });
    let mut admin = Admin::new(Config::new(&format!("127.0.0.1:{port}"))).unwrap();
    let error = admin.metadata(None, 2_000).unwrap_err();
    assert!(error.to_string().contains("not a host and a port"), "{error}");
}
