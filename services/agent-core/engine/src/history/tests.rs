use domain::{
    chat::{Call, Message, Reply},
    session::{About, Body, Entry},
};

use super::*;

fn calls(ids: &[&str]) -> Message {
    let call = |id: &&str| Call { id: id.to_string(), name: "read".into(), arguments: "{}".into(), opaque: None };
    Message::Assistant(Reply { calls: ids.iter().map(call).collect(), ..Reply::default() })
}

fn result(id: &str, text: &str, failed: bool) -> Message {
    Message::Tool { call_id: id.into(), text: text.into(), images: Vec::new(), failed }
}

/// The messages from `current` on belong to the turn `now`.
fn log(messages: Vec<Message>, current: usize) -> Vec<Entry> {
    let entry = |(seq, message)| Entry {
        seq: seq as u64,
        at: Default::default(),
        turn: if seq >= current { "now" } else { "then" }.into(),
        body: Body::Message { message, about: About::default() },
    };
    messages.into_iter().enumerate().map(entry).collect()
}

fn assert_paired(messages: &[Message]) {
    assert!(matches!(messages[0], Message::User { .. }));
    let mut open: Vec<&str> = Vec::new();
    for message in messages {
        match message {
            Message::Tool { call_id, .. } => assert_eq!(open.remove(0), call_id),
            _ => {
                assert!(open.is_empty());
                open = message.calls().iter().map(|call| call.id.as_str()).collect();
            }
        }
    }
    assert!(open.is_empty());
}

#[test]
fn any_history_comes_out_paired_with_its_request_and_within_its_room() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let message = |rng: &mut fastrand::Rng| match rng.u8(..5) {
            0 => Message::user("ж".repeat(rng.usize(1..3000))),
            1 => Message::assistant("a".repeat(rng.usize(..2000))),
            2 => calls(&["a", "b"][..rng.usize(1..=2)]),
            _ => result(["a", "b", "c"][rng.usize(..3)], &"щ".repeat(rng.usize(..9000)), false),
        };
        let mut messages: Vec<_> = (0..rng.usize(..20)).map(|_| message(&mut rng)).collect();
        let current = messages.len();
        messages.push(Message::user("the request"));
        for _ in 0..rng.usize(..4) {
            messages.extend([calls(&["x"]), result("x", &"я".repeat(rng.usize(..30_000)), false)]);
        }
        let room = rng.u64(1000..8000);
        let fitted = fit(project(&log(messages, current), "now", 20), room);
        assert_paired(&fitted);
        assert!(fitted.contains(&Message::user("the request")));
        // Results that repair has to invent are the only thing beyond the room.
        let invented: Vec<_> = fitted.iter().filter(|m| m.text().starts_with("Interrupted")).cloned().collect();
        assert!(size(&fitted) - size(&invented) <= room + 20, "{} > {room}", size(&fitted));
    }
}

#[test]
fn large_results_of_one_turn_are_shortened_oldest_first_with_a_mark() {
    let mut messages = vec![Message::user("compare these")];
    for id in ["a", "b", "c", "d"] {
        messages.extend([calls(&[id]), result(id, &"x".repeat(60_000), false)]);
    }
    let fitted = fit(project(&log(messages, 0), "now", 20), 24_000);
    assert!(fitted[2].text().contains("bytes left out"));
    assert_eq!(fitted[8].text().len(), 60_000);
}

#[test]
fn a_history_that_fits_is_left_as_it_is() {
    let messages = vec![Message::user("hi"), calls(&["a"]), result("a", "text", false), Message::assistant("done")];
    assert_eq!(fit(project(&log(messages.clone(), 0), "now", 20), 10_000), messages);
}

#[test]
fn only_the_same_failure_three_times_with_no_success_between_is_a_loop() {
    let step = |id, failed| [calls(&[id]), result(id, "", failed)];
    let stuck = log([step("a", true), step("b", true), step("c", true)].concat(), 0);
    assert_eq!(repeated_failure(stuck.iter()), Some("read".into()));
    let mending = log([step("a", true), step("b", true), step("c", false), step("d", true)].concat(), 0);
    assert_eq!(repeated_failure(mending.iter()), None);
}

#[test]
fn calls_that_have_no_result_yet_are_found_after_a_crash() {
    let entries = log(vec![Message::user("go"), calls(&["a", "b"]), result("a", "", false)], 0);
    let left = unanswered(entries.iter());
    assert_eq!(left.iter().map(|(name, call)| (name.as_str(), call.id.as_str())).collect::<Vec<_>>(), [("1-1", "b")]);
}
