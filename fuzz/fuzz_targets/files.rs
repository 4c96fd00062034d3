#![no_main]

pollka_fuzz::target!(files);
