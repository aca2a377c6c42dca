fn main() -> std::process::ExitCode {
    paa_cc::cli::main()
}
