fn main() -> std::process::ExitCode {
    trialrun::command_line_main()
}
