//! What the programs of this package are made of. It is no API: use the `pollka` library instead.

pub mod adb;
pub mod command;
mod input;
mod output;
mod property_file;
