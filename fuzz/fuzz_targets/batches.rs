#![no_main]

pollka_fuzz::target!(batches);
