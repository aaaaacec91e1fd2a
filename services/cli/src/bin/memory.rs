fn main() -> std::process::ExitCode {
    llmagent_memory::main()
}
