//! `lab.exe` on Windows. CI runs this under Wine.
//!
//! Elsewhere these tests are left out rather than ignored, since `--include-ignored` must pass on Linux.
#![cfg(windows)]

use std::os::windows::process::CommandExt;
use std::process::{Child, Stdio};

use lab_testkit::{Output, World, eventually, repository, tool};
use serde_json::{Value, json};

const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// Every path in it has a drive letter, a space and an accent.
fn world() -> World {
    let mut world = lab_testkit::world!();
    world.project = world.root.join("Año nuevo");
    std::fs::create_dir(&world.project).unwrap();
    world.lab_home = world.root.join("José María").join("lab");
    world.set("LAB_HOME", world.lab_home.clone());
    world
}

fn powershell(world: &World) -> std::process::Command {
    let chosen = std::env::var("LAB_TEST_PWSH")
        .ok()
        .filter(|name| !name.starts_with('/'));
    let mut command = world.command(chosen.as_deref().unwrap_or("pwsh"));
    command.creation_flags(CREATE_NO_WINDOW);
    command
}

/// As `>` saves a file in Windows PowerShell.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .replace('\n', "\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn callers_at_once_start_one_daemon_and_reach_it_by_its_pipe() {
    let world = world();
    let start = |n| {
        world
            .lab_command(&["checkpoint", "goal", &format!("año {n}")])
            .stdout(Stdio::piped())
            .spawn()
    };
    let callers: Vec<Child> = (0..16).map(start).map(Result::unwrap).collect();
    callers
        .into_iter()
        .for_each(|caller| drop(Output::from(caller.wait_with_output().unwrap()).exits(0)));
    assert_eq!(
        world.json(&["comprehension"])["current"]
            .as_array()
            .unwrap()
            .len(),
        16
    );
    assert_eq!(
        world
            .read(world.lab_home.join(r"log\daemon.log"))
            .matches("ready")
            .count(),
        1
    );

    let status = world.json(&["daemon", "status"]);
    assert!(
        status["endpoint"]
            .as_str()
            .unwrap()
            .starts_with(r"\\.\pipe\lab-"),
        "{status}"
    );
    assert_eq!(world.socket().call("eco", json!({"text": "ñ 中"})), "ñ 中");
    let mut respelt = world.lab_command(&["daemon", "status", "--json"]);
    respelt.env(
        "LAB_HOME",
        world.lab_home.to_str().unwrap().replace('\\', "/") + "/",
    );
    assert_eq!(
        Output::of(&mut respelt).exits(0).json()["pid"],
        status["pid"]
    );
}

#[test]
fn what_was_acknowledged_outlives_a_kill_and_a_restore() {
    let world = world();
    world.lab(&["checkpoint", "goal", "first"]).exits(0);
    let pid = world.json(&["daemon", "status"])["pid"].to_string();
    Output::of(world.command("taskkill").args(["/F", "/PID", &pid])).exits(0);
    eventually("the daemon dies", || {
        world.lab(&["daemon", "status"]).code == 1
    });
    world.lab(&["backup", r".\copia ñ.db"]).exits(0);
    world.lab(&["checkpoint", "goal", "second"]).exits(0);
    world.lab(&["restore", "copia ñ.db"]).exits(0);
    let current = world.json(&["comprehension"])["current"].take();
    assert_eq!(
        (current.as_array().unwrap().len(), &current[0]["summary"]),
        (1, &json!("first"))
    );
}

#[test]
fn a_task_goes_from_a_failed_build_to_green() {
    let world = world();
    world.write(
        "lab.toml",
        utf16(
            "[build]\ncommand = ['.\\build.cmd']\n[run]\ncommand = ['cmd', '/c', 'echo PASS A']\n",
        ),
    );
    let error = format!(
        r"{}\src\Muro.cs(3,9): error CS1002: ; expected",
        world.project.display()
    );
    world.write("error.txt", format!("{error}\r\n"));
    world.write("build.cmd", "@type error.txt\r\n@exit /b 1\r\n");
    world
        .lab(&["inicio", "ELM-01", "-dificultad:3", "-condicion", "C0"])
        .exits(0);
    let failed = world.lab(&["build", "ELM-01", "--json"]).exits(1).json();
    assert_eq!(
        (
            &failed["errores"][0]["codigo"],
            &failed["errores"][0]["causa"]
        ),
        (&json!("CS1002"), &json!("B1"))
    );
    world.lab(&["run", "ELM-01"]).exits(1);
    world.write("build.cmd", "@echo built in %CD%\r\n");
    world.lab(&["build", "ELM-01"]).exits(0).says("Año nuevo");
    ["run", "fin"]
        .iter()
        .for_each(|step| drop(world.lab(&[step, "ELM-01"]).exits(0)));
    let row: Value = serde_json::from_str(&world.read(r"pruebas\metricas\tareas.jsonl")).unwrap();
    assert_eq!(
        (&row["resultado"], &row["compilaciones"]),
        (&json!("resuelto"), &json!(2))
    );
    assert_eq!(
        world.json(&["informe", "--html", r".\informe ñ.html"])["pass_at_1"],
        0.0
    );
}

#[test]
fn a_timeout_kills_the_whole_tree() {
    let mut world = world();
    // The build's grandchild is a daemon in another home, which would run for ever.
    let other = world.root.join("other");
    world.set("OTHER_HOME", &other);
    world.write("lab.toml", "[build]\ncommand = ['.\\build.cmd']\n");
    world.write(
        "build.cmd",
        "@set LAB_HOME=%OTHER_HOME%\r\n@cmd /c lab daemon run\r\n",
    );
    let runs = || {
        Output::of(
            world
                .lab_command(&["daemon", "status"])
                .env("LAB_HOME", &other),
        )
        .code
            == 0
    };
    world.lab(&["inicio", "A"]).exits(0);
    let build = world
        .lab(&["build", "A", "--timeout", "20", "--json"])
        .exits(1)
        .says("Lab is listening");
    assert_eq!(build.json()["estado"], "tiempo_agotado");
    eventually("the grandchild is gone", || !runs());
}

#[test]
fn a_checkpoint_follows_its_lines_under_any_spelling_of_the_path() {
    let world = world();
    let file = world.write(r"src\Cañón.cs", "// one\r\nconst int Limit = 3;\r\n");
    world
        .lab(&[
            "checkpoint",
            "constraint",
            "At most 3",
            "--file",
            &format!("{}:2", file.display()),
        ])
        .exits(0);
    world.write(&file, "// zero\r\n// one\r\nconst int Limit = 3;\r\n");
    for place in [r"src\Cañón.cs:3", r".\SRC\cañón.CS:3", "src/Cañón.cs"] {
        world.lab(&["why", place]).exits(0).says("At most 3");
    }
    assert_eq!(world.json(&["comprehension"])["current"][0]["stale"], false);
    world.write(&file, "// zero\r\n// one\r\nconst int Limit = 5;\r\n");
    assert_eq!(world.json(&["comprehension"])["current"][0]["stale"], true);
}

#[test]
fn the_guard_knows_windows_paths_and_powershell() {
    let world = world();
    world.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    world.lab(&["init"]).exits(0);
    world.write(
        "goal-contract.md",
        utf16("fair_game: src/**\nhands_off: src/Diseño/**\nmax_turns: 200\n"),
    );
    world.lab(&["audit"]).exits(0);
    let project = world.project.to_str().unwrap();
    let denies = |tool: &str, input: Value| {
        let payload = json!({"hook_event_name": "PreToolUse", "cwd": project, "tool_name": tool, "tool_input": input});
        let mut guard = world.lab_command(&["guard"]);
        let answer = Output::with_input(
            guard.env("CLAUDE_PROJECT_DIR", project),
            payload.to_string(),
        );
        answer.code == 2 || answer.exits(0).stdout.contains("\"deny\"")
    };
    for (path, denied) in [
        (format!(r"{project}\src\Muro.cs"), false),
        (format!(r"{}\SRC\Muro.cs", project.to_lowercase()), false),
        (format!(r"{project}\src\Diseño\a.cs"), true),
        (format!(r"{project}\src\x\..\DISEÑO\a.cs"), true),
        (format!(r"\\?\{project}\src\Diseño\a.cs"), true),
        (format!(r"{project}\src\Diseño.\a.cs"), true),
        (format!(r"{project}\docs\a.md"), true),
        (format!(r"{project}\.CLAUDE\Settings.json"), true),
    ] {
        assert_eq!(
            denies("Write", json!({"file_path": path, "content": ""})),
            denied,
            "{path}"
        );
    }
    for (command, denied) in [
        (r"Set-Content src\Muro.cs 'x'", false),
        (r"Remove-Item -Recurse -Force src\obj", false),
        (r"'x' > .\src\Diseño\a.cs", true),
        (r"Remove-Item -Recurse -Force C:\", true),
        (r"ri -r -fo $env:USERPROFILE", true),
    ] {
        assert_eq!(
            denies("PowerShell", json!({"command": command})),
            denied,
            "{command}"
        );
    }
}

#[test]
fn tokens_are_counted_as_a_transcript_grows() {
    let world = world();
    let response = |id: u32| {
        let message = json!({"id": format!("msg_{id}"), "model": "claude-opus-5", "usage": {"output_tokens": 5}});
        let line = json!({"type": "assistant", "sessionId": "s", "cwd": world.project, "timestamp": "2026-03-01T10:00:00Z", "message": message});
        format!("{line}\n")
    };
    for count in 1..3 {
        world.write(
            world.config.join(r"projects\C--shop\s.jsonl"),
            (0..count).map(response).collect::<String>(),
        );
        assert_eq!(
            world.json(&["usage", "--project", "."])["totals"]["output"],
            count * 5
        );
    }
}

#[test]
fn the_logon_task_starts_the_daemon_of_this_home() {
    let mut world = world();
    world.set("USERNAME", "Ana & co");
    let task = world
        .lab(&["daemon", "install", "--print", "logon-task"])
        .exits(0)
        .says("<UserId>Ana &amp; co<")
        .stdout;
    let home = task
        .split("daemon start --home \"")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    Output::of(
        world
            .lab_command(&["daemon", "start", "--home", home])
            .env_remove("LAB_HOME"),
    )
    .exits(0);
    world.lab(&["daemon", "status"]).exits(0);
}

#[test]
#[ignore = "needs PowerShell 7"]
fn a_new_harness_bites_with_no_bash_and_stays_green_under_watch() {
    let world = world();
    world.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    world.lab(&["init"]).exits(0);
    world.lab(&["selftest"]).exits(0).says("24 MUERDE");
    world.lab(&["watch"]).exits(0);
    world.write("progress.md", "# Progress\r\n\r\nNothing yet.\r\n");
    world.lab(&["status"]).exits(0).says("24 brakes bit");
}

#[test]
#[ignore = "needs PowerShell 7"]
fn the_module_keeps_accents_quotes_and_exit_codes() {
    let world = world();
    let script = r#"
        Import-Module $env:MODULE
        & {
            lab eco 'año "x" \'
            (lab inicio ELM-01 -dificultad:3 -condicion C0).dificultad_prevista
            $null = lab show NOTHING 2>&1; "$? $LASTEXITCODE"
        } | Out-File out.txt"#;
    let mut pwsh = powershell(&world);
    pwsh.args(["-NoProfile", "-ExecutionPolicy", "Bypass", "-File"])
        .arg(world.write("test.ps1", script));
    pwsh.env(
        "MODULE",
        std::path::absolute(repository().join("packaging/powershell/Lab")).unwrap(),
    );
    Output::of(&mut pwsh).exits(0);
    assert_eq!(world.read("out.txt"), "año \"x\" \\\r\n3\r\nFalse 1\r\n");
}

#[test]
#[ignore = "needs .NET, and the host and the example built into LAB_TEST_BUILT"]
fn tests_run_in_a_host_through_its_named_pipe() {
    let (mut world, built) = (world(), tool("LAB_TEST_BUILT"));
    world.set("LAB_RUNNERS", world.root.join("runners"));
    let assembly = built.join("dotnet/Walls.dll");
    world.write(
        "lab.toml",
        format!(
            "[build]\ncommand = ['lab', 'ping']\n[run]\nrunner = 'example'\nassembly = '{}'\n",
            assembly.display()
        ),
    );
    let mut host = world.command("dotnet");
    host.arg(built.join("Lab.Runner.Console/Lab.Runner.Console.dll"))
        .creation_flags(CREATE_NO_WINDOW);
    let mut host = host
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the runner answers", || world.lab(&["runners"]).code == 0);
    world.lab(&["inicio", "ELM-01"]).exits(0);
    world.lab(&["build", "ELM-01"]).exits(0);
    let run = world.lab(&["run", "ELM-01"]);
    host.kill().and_then(|()| host.wait()).unwrap();
    run.exits(0).says("PASS ELM-01");
    assert_eq!(
        world.json(&["fin", "ELM-01"])["resultado"],
        "primer_intento"
    );
}

#[test]
#[ignore = "needs PowerShell 7"]
fn quotes_arrive_whole_with_no_module_where_powershell_does_not_escape_them() {
    let world = world();
    let script = r#"
        $PSNativeCommandArgumentPassing = 'Legacy'
        lab checkpoint decision 'The key is "id", not "name"'
        lab rpc eco '{"text": "a b"}' | Out-File out.txt -Encoding utf8"#;
    let mut pwsh = powershell(&world);
    pwsh.args(["-NoProfile", "-ExecutionPolicy", "Bypass", "-File"])
        .arg(world.write("test.ps1", script));
    Output::of(&mut pwsh).exits(0);
    assert_eq!(
        world.json(&["comprehension"])["current"][0]["summary"],
        r#"The key is "id", not "name""#
    );
    assert!(world.read("out.txt").contains("a b"));
}

#[test]
#[ignore = "needs PowerShell 7"]
fn a_script_hook_runs_under_a_policy_that_allows_none_and_must_match_powershell() {
    let mut world = world();
    world.set("PSExecutionPolicyPreference", "Restricted");
    world.project = world.root.join("plain");
    world.write(
        "guard.ps1",
        "if ([Console]::In.ReadToEnd() -match 'push --force') { '{\"decision\": \"block\", \"reason\": \"no\"}' }",
    );
    let blocks = |world: &World, matcher: &str| {
        // The user's name has a space, and the project's path has none.
        let hook = json!({"type": "command", "shell": "powershell", "command": "Invoke-Expression \"& $env:CLAUDE_PROJECT_DIR/guard.ps1\""});
        world.write(
            ".claude/settings.json",
            json!({"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [hook]}]}}).to_string(),
        );
        let input = r#"{"command": "git push --force"}"#;
        world
            .lab(&["try", "--tool", "PowerShell", "--input", input, "--json"])
            .json()["blocked"]
            == true
    };
    assert!(blocks(&world, "PowerShell"));
    world.set("CLAUDE_CODE_POWERSHELL_RESPECT_EXECUTION_POLICY", "1");
    assert!(!blocks(&world, "PowerShell"));

    world.write(
        ".claude/settings.json",
        r#"{"permissions": {"deny": ["Bash(git push --force *)"]}}"#,
    );
    world
        .lab(&["selftest"])
        .exits(1)
        .says("does not hold for PowerShell");
}

#[test]
fn a_file_is_replaced_once_its_reader_lets_go() {
    use std::os::windows::fs::OpenOptionsExt;
    let world = world();
    let notes = world.write("AGENTS.md", "# Mine\n");
    let reader = std::fs::File::options()
        .read(true)
        .share_mode(1)
        .open(&notes)
        .unwrap();
    let init = world
        .lab_command(&["init"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the draft is written", || {
        world.project.join("AGENTS.md.writing").exists()
    });
    std::thread::sleep(std::time::Duration::from_millis(100));
    drop(reader);
    Output::from(init.wait_with_output().unwrap()).exits(0);
    assert!(world.read("AGENTS.md").contains("lab:harness"));
}

#[test]
fn a_runner_that_refuses_lab_is_named() {
    let mut world = world();
    world.set("LAB_RUNNERS", world.root.join("runners"));
    let name = format!(r"\\.\pipe\lab-test-{}", std::process::id());
    // A pipe that can only be read denies access with the same code as the pipe of an elevated host.
    // SAFETY: the name outlives the call.
    unsafe {
        windows_sys::Win32::System::Pipes::CreateNamedPipeW(
            wide(&name).as_ptr(),
            2,
            0,
            1,
            0,
            0,
            0,
            std::ptr::null(),
        );
    }
    world.write(
        "../runners/revitlab-7.json",
        json!({"name": "revitlab", "pid": 7, "host": "Revit 2027", "endpoint": name}).to_string(),
    );
    world
        .lab(&["runners"])
        .exits(1)
        .says("Revit 2027 (process 7) refuses Lab: it runs as administrator");
}

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

/// Runs `lab` with this account's other token: elevated if this process is not, and the reverse.
fn with_other_rights(world: &World, arguments: &str) {
    use std::ptr::null;
    use windows_sys::Win32::Security::{
        GetTokenInformation, TOKEN_LINKED_TOKEN, TOKEN_QUERY, TokenLinkedToken,
    };
    use windows_sys::Win32::System::Threading::*;
    let env: String = world
        .env
        .iter()
        .map(|(name, value)| format!("{name}={}\0", value.display()))
        .collect();
    let (env, mut line) = (
        wide(&env),
        wide(&format!("\"{}\" {arguments}", world.exe.display())),
    );
    let (mut own, mut other, mut started) = (
        std::ptr::null_mut(),
        TOKEN_LINKED_TOKEN::default(),
        PROCESS_INFORMATION::default(),
    );
    let startup = STARTUPINFOW {
        cb: size_of::<STARTUPINFOW>() as u32,
        ..Default::default()
    };
    // SAFETY: each pointer is to a value that outlives its call, and each text is terminated.
    unsafe {
        assert_ne!(
            OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut own),
            0
        );
        assert_ne!(
            GetTokenInformation(
                own,
                TokenLinkedToken,
                (&raw mut other).cast(),
                size_of_val(&other) as u32,
                &mut 0
            ),
            0
        );
        let (flags, env) = (
            CREATE_UNICODE_ENVIRONMENT | CREATE_NO_WINDOW,
            env.as_ptr().cast(),
        );
        let created = CreateProcessAsUserW(
            other.LinkedToken,
            null(),
            line.as_mut_ptr(),
            null(),
            null(),
            0,
            flags,
            env,
            null(),
            &startup,
            &mut started,
        );
        assert_ne!(created, 0);
        WaitForSingleObject(started.hProcess, 60_000);
    }
}

#[test]
#[ignore = "needs an account with two tokens"]
fn the_daemon_of_an_administrator_serves_no_other_terminal() {
    let world = world();
    with_other_rights(&world, "ping");
    let status = world.json(&["daemon", "status"]);
    let mut raw =
        lab_testkit::Socket::connect(status["endpoint"].as_str().unwrap().as_ref()).unwrap();
    raw.send(
        "{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"eco\", \"params\": {\"text\": \"x\"}}\n",
    )
    .unwrap();
    assert!(
        raw.receive().unwrap()["error"]["message"]
            .as_str()
            .unwrap()
            .contains("administrator")
    );
    drop(raw);
    world.lab(&["ping"]).exits(0).says("Replacing the daemon");
    assert_ne!(world.json(&["daemon", "status"])["pid"], status["pid"]);
}
