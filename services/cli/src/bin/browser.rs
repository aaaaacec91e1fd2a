fn main() -> std::process::ExitCode {
    llmagent_browser::main()
}
