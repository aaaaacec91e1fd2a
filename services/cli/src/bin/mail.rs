fn main() -> std::process::ExitCode {
    llmagent_mail::main()
}
