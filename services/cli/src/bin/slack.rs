fn main() -> std::process::ExitCode {
    llmagent_slack::main()
}
