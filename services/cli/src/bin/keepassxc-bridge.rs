fn main() -> std::process::ExitCode {
    llmagent_keepassxc_bridge::main()
}
