fn main() -> std::process::ExitCode {
    llmagent_discord::main()
}
