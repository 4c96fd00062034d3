//! A microcontroller's parts on the host: the spool on simulated flash, smoltcp, and a lent budget.

mod chip;
mod flash;
mod tcp;
