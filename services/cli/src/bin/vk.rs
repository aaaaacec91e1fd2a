fn main() -> std::process::ExitCode {
    llmagent_vk::main()
}
