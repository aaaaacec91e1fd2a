//! Random codes and ids.

/// `length` random characters that are hard to mistake for one another.
pub(crate) fn random_code(length: usize) -> String {
    const ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
    let random = uuid::Uuid::new_v4().into_bytes().into_iter().enumerate();
    // Bytes 6 and 8 hold the UUID's version and variant.
    let random = random.filter(|(index, _)| ![6, 8].contains(index)).take(length);
    random.map(|(_, byte)| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

pub(crate) fn new_id() -> String {
    random_code(12).to_lowercase()
}

/// Tells texts apart without keeping them. It is stored, so it must stay the same.
pub(crate) fn fingerprint(text: &str) -> i64 {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.trim().as_bytes());
    hash.as_ref().iter().take(8).fold(0, |number, &byte| number << 8 | i64::from(byte))
}
