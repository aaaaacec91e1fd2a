fn main() -> std::process::ExitCode {
    llmagent_uuid::main()
}
