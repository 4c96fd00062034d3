//! What the programs of this package are made of. It is no API: use the `pollka` library instead.

pub mod adb;
mod budget;
pub mod command;
mod deadline;
mod input;
mod output;
mod pipe;
mod properties;
mod signals;
