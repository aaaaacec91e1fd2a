fn main() -> std::process::ExitCode {
    llmagent_web::main()
}
