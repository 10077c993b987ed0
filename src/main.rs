fn main() -> std::process::ExitCode {
    trialrun::cli::main()
}
