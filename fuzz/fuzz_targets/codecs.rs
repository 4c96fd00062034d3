#![no_main]

pollka_fuzz::target!(codecs);
