fn main() -> std::process::ExitCode {
    llmagent_whatsapp::main()
}
