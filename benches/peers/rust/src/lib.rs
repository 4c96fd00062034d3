pub mod pace;
pub mod settings;
