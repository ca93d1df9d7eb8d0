fn main() -> std::process::ExitCode {
    let args = lab_client::arguments();
    lab_daemon::main(&args).unwrap_or_else(|| lab_client::main(args, lab_daemon::in_process))
}
