fn main() -> std::process::ExitCode {
    workboard::ralphloop()
}
