//! The browser and the KeePassXC bridge, with real Chromium, real KeePassXC and a site on loopback.

mod aiming;
mod boundaries;
mod driver;
mod keepassxc;
mod lifetime;
mod logins;
mod pages;
mod register;
mod scripts;
mod site;
mod widgets;

use llmagent_tests::{Home, process::python_with};
use serde_json::{Value, json};

/// Whatever is not loopback goes around the proxy and then finds no address, so no story can reach outside.
pub(crate) const FENCE: [&str; 2] =
    ["--proxy-bypass-list=*;<-loopback>", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];

#[track_caller]
fn has(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in:\n{text}");
}

/// Does what a model does: swaps a `ref` such as `button "Далее"` for the newest ref that it has seen on such a line.
pub(crate) fn with_ref(mut arguments: Value, seen: &[String]) -> Value {
    if let Some(label) = arguments["ref"].as_str().filter(|label| label.contains('"')) {
        let find = |text: &String| Some(text.split_once(&format!("{label} [ref="))?.1.split_once(']')?.0.to_owned());
        arguments["ref"] = seen.iter().rev().find_map(find).unwrap_or_else(|| format!("nothing reads {label}")).into();
    }
    arguments
}

fn open(url: impl AsRef<str>) -> Value {
    json!({"action": "navigate", "url": url.as_ref()})
}

fn act(action: &str) -> Value {
    json!({"action": action})
}

fn click(label: &str) -> Value {
    json!({"action": "click", "ref": label})
}

fn submit(label: &str) -> Value {
    json!({"action": "click", "ref": label, "confirm": true})
}

fn enter(label: &str, text: &str) -> Value {
    json!({"action": "type", "ref": label, "text": text})
}

/// The id and command line of each Chromium that runs on a profile in this home, without its helpers.
fn chromiums(home: &Home) -> Vec<(u32, String)> {
    let is_main = |line: &str| line.contains("--remote-debugging-pipe") && !line.contains("--type=");
    home.processes().into_iter().filter(|(_, line)| is_main(line)).collect()
}

/// How many pixels of a picture are the site's red, which only secrets have, and how many its blue.
fn red_and_blue(png: &[u8]) -> (usize, usize) {
    let picture = image::load_from_memory(png).unwrap().into_rgb8();
    let count = |colour: [u8; 3]| picture.pixels().filter(|pixel| pixel.0 == colour).count();
    (count([255, 0, 0]), count([0, 0, 255]))
}
