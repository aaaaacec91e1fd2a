fn main() -> std::process::ExitCode {
    llmagent_scheduler::main()
}
