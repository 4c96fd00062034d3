fn main() -> std::process::ExitCode {
    pollka_cli::adb::producer::main()
}
