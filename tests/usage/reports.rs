//! Rows, periods, prices and formats.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use lab_testkit::world;

use crate::*;

#[test]
fn periods_follow_the_callers_zone() {
    let mut world = world!();
    // A Saturday night, then the Sunday on which Madrid's clocks go forward, and the night after it.
    for (time, tokens) in [
        ("02-28T23:30", 1),
        ("03-29T17:40", 20),
        ("03-29T21:59", 300),
        ("03-29T22:00", 4000),
    ] {
        append(
            &transcript(&world, "s"),
            format!("{}\n", response(time, &format!("2026-{time}:00Z"), tokens)),
        );
    }
    assert_eq!(rows(&world, &[]), "2026-02-28=1, 2026-03-29=4320");
    assert_eq!(
        rows(&world, &["--by", "block"]),
        "2026-02-28 23:00=1, 2026-03-29 17:00=320, 2026-03-29 22:00=4000"
    );
    assert_eq!(
        rows(&world, &["--by", "block", "--since", "2026-03-29T20:00"]),
        "2026-03-29 17:00=300, 2026-03-29 22:00=4000"
    );
    assert_eq!(
        rows(&world, &["--timezone", "Asia/Kathmandu"]),
        "2026-03-01=1, 2026-03-29=20, 2026-03-30=4300"
    );
    world.set("TZ", "Europe/Madrid");
    assert_eq!(
        rows(&world, &[]),
        "2026-03-01=1, 2026-03-29=320, 2026-03-30=4000"
    );
    assert_eq!(
        rows(&world, &["--by", "week"]),
        "2026-02-23=1, 2026-03-23=320, 2026-03-30=4000"
    );
    assert_eq!(rows(&world, &["--by", "Month"]), "2026-03=4321");
    assert_eq!(
        rows(&world, &["--since", "2026-03-29", "--until", "20260329"]),
        "2026-03-29=320"
    );
    assert_eq!(
        rows(
            &world,
            &[
                "--since",
                "2026-03-29T19:41",
                "--until",
                "2026-03-29T22:00Z"
            ]
        ),
        "2026-03-29=300"
    );
    world
        .lab(&["usage", "--since", "01/02/2026"])
        .exits(2)
        .says("year first");
    world
        .lab(&["usage", "--since", "2026-05-01", "--until", "2026-04-01"])
        .exits(2)
        .says("later than");
}

#[test]
fn an_unknown_model_is_unpriced_until_the_user_prices_it() {
    let world = world!();
    append(
        &transcript(&world, "s"),
        line("a", 1_000_000) + &line("b", 2_000_000).replace("claude-opus-5", "=Local"),
    );
    let totals = &world.json(&["usage"])["totals"];
    assert_eq!(
        (&totals["cost_usd"], &totals["priced_cost_usd"]),
        (&Value::Null, &json!(25.0))
    );
    world
        .lab(&["usage"])
        .says("$25.00+")
        .says("2,000,000 unpriced tokens of =Local");
    let csv = world
        .lab(&["usage", "--by", "model", "--csv"])
        .exits(0)
        .stdout;
    assert_eq!(
        csv.lines().skip(1).collect::<Vec<_>>(),
        [
            "'=Local,0,0,0,2000000,1,,2000000,'=Local",
            "claude-opus-5,0,0,0,1000000,1,25,0,claude-opus-5"
        ]
    );

    let prices = world.lab_home.join("prices.toml");
    world.write(
        &prices,
        "\u{feff}[models.\"=local\"]\r\ninput = 1\r\ncache_read = 0\r\noutput = 1.5\r\n",
    );
    assert_eq!(world.json(&["usage"])["totals"]["cost_usd"], 28.0);
    world.write(
        &prices,
        "[models.x]\ninput = -1\ncache_read = 0\noutput = 1\n",
    );
    world
        .lab(&["usage"])
        .exits(2)
        .says("prices.toml")
        .says("line 2");
    world.lab(&["doctor"]).exits(1).says("prices.toml");
}

#[test]
fn a_project_is_its_repository_whichever_folder_the_agent_was_in() {
    let world = world!();
    world.git(&["init", "-q"]);
    let mut inside = response("b", "2026-03-01T10:00:00Z", 20);
    inside["cwd"] = json!(world.write("src/main.rs", "").parent());
    append(
        &transcript(&world, "s"),
        format!("{}{inside}\n", line("a", 1)),
    );
    assert_eq!(
        rows(&world, &["--by", "project"]),
        format!("{}=20, /home/dev/shop=1", world.project.display())
    );
    assert_eq!(rows(&world, &["--project", "."]), "2026-03-01=20");
}

#[test]
fn live_shows_a_new_response() {
    let world = world!();
    append(&transcript(&world, "s"), line("a", 111));
    let mut live = world
        .lab_command(&["usage", "--live"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(live.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(lines.any(|line| line.contains("111")));
    append(&transcript(&world, "s"), line("b", 222));
    assert!(lines.any(|line| line.contains("333")));
    live.kill().unwrap();
    live.wait().unwrap();
}

#[test]
fn an_advisor_is_priced_as_its_own_model_in_the_region_of_its_response_and_never_as_fast() {
    let world = world!();
    let mut entry = response("a", "2026-03-01T10:00:00Z", 0);
    let advice =
        json!({"type": "advisor_message", "model": "claude-fable-5", "output_tokens": 1_000_000});
    entry["message"]["usage"] = json!({
        "output_tokens": 2_000_000, "speed": "fast", "inference_geo": "us",
        "server_tool_use": {"web_search_requests": 3}, "iterations": [advice],
    });
    append(&transcript(&world, "s"), format!("{entry}\n"));
    let report = world.json(&["usage", "--by", "model"]);
    let row =
        |n: usize| json!(["key", "responses", "cost_usd"].map(|field| &report["rows"][n][field]));
    assert_eq!(
        [row(0), row(1)],
        [
            json!(["claude-opus-5", 1, 110.03]),
            json!(["claude-fable-5", 0, 55.0])
        ]
    );
}
