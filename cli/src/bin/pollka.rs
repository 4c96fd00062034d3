fn main() -> std::process::ExitCode {
    pollka_cli::command::main()
}
