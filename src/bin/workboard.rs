fn main() -> std::process::ExitCode {
    workboard::workboard()
}
