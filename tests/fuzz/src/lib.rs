//! Seeded damage to valid samples, for the tests of parsers. `LLMAGENT_SEEDS` sets the number of rounds in all of them.

use std::ops::Range;

use fastrand::Rng;

const CHARACTERS: &[&str] =
    &["ж", "Ё", "😀", "𝒳", "е\u{301}", "\u{a0}", "\u{85}", "\u{2028}", "\u{feff}", "\0", "\t", "\r", "\r\n", "\n", " "];
const MARKS: &[u8] = b"\"'`\\#*_~&|<>[]{}():,-=$!?%@/";
const OPENERS: &[&str] = &["[", "{a:", "{\"a\":", "[\"]\",", "[/*]*/", "> ", "- ", "*", "(", "${"];

/// One damaged sample. If a test fails while it holds one, the seed and the text are shown.
pub struct Case {
    seed: u64,
    pub bytes: Vec<u8>,
    /// For the test's own choices.
    pub rng: Rng,
}

/// `0..usual`, unless `LLMAGENT_SEEDS` names another number.
pub fn seeds(usual: u64) -> Range<u64> {
    0..std::env::var("LLMAGENT_SEEDS").ok().and_then(|count| count.parse().ok()).unwrap_or(usual)
}

/// For each of the [`seeds`], one of `samples` with one to four injuries.
pub fn cases<'a>(usual: u64, samples: &'a [&str]) -> impl Iterator<Item = Case> + 'a {
    seeds(usual).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let [sample, donor] = [(); 2].map(|()| samples[rng.usize(..samples.len())].as_bytes());
        let mut bytes = sample.to_vec();
        (0..rng.usize(1..=4)).for_each(|_| injure(&mut bytes, donor, &mut rng));
        Case { seed, bytes, rng }
    })
}

fn injure(bytes: &mut Vec<u8>, donor: &[u8], rng: &mut Rng) {
    let at = rng.usize(..=bytes.len());
    let (removed, added) = match rng.u8(..16) {
        0..=1 => (1, Vec::from_iter(bytes.get(at).map(|byte| byte ^ (1 << rng.u8(..8))))),
        2 => (bytes.len(), Vec::new()),
        3..=4 => (rng.usize(1..20), Vec::new()),
        5..=7 => (rng.usize(..3), donor[rng.usize(..donor.len())..].iter().copied().take(rng.usize(1..80)).collect()),
        8..=11 => (rng.usize(..2), CHARACTERS[rng.usize(..CHARACTERS.len())].into()),
        12..=14 => (rng.usize(..2), vec![MARKS[rng.usize(..MARKS.len())]]),
        _ => (0, OPENERS[rng.usize(..OPENERS.len())].repeat(1 << rng.u8(1..14)).into()),
    };
    bytes.splice(at..bytes.len().min(at + removed), added);
}

impl Case {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }
}

impl Drop for Case {
    #[allow(clippy::print_stderr, reason = "it goes to the failed test's output")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}: {:?}", self.seed, self.text().chars().take(5000).collect::<String>());
        }
    }
}
