fn main() -> std::process::ExitCode {
    llmagent_telegram::main()
}
