//! The guard starts before each tool call of an agent, and a third of its time would go to relocating this
//! executable. So on Linux a release has a fixed address. Its stack, heap and libraries stay randomised.

fn main() {
    let is = |name, value| std::env::var(name).is_ok_and(|found| found == value);
    let is_static =
        std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|list| list.contains("crt-static"));
    if is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
