use paa_cc::driver::{self, Language};

fn main() -> std::process::ExitCode {
    driver::main(Language::C)
}
