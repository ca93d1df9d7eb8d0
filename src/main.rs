fn main() -> std::process::ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    lab_daemon::main(&args).unwrap_or_else(|| lab_client::main(args, lab_daemon::in_process))
}
