fn main() -> std::process::ExitCode {
    llmagent_mcp::main()
}
