fn main() -> std::process::ExitCode {
    llmagent_agent_core::main()
}
