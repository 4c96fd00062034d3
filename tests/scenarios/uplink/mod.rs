//! The application's control of the uplink: in simulated time, and then through real sockets.

mod gateway;
mod pause;
mod rate;
mod sockets;
