//! New passwords.

use domain::Secret;

use crate::protocol::{Error, random};

/// 64 characters in all, so that a random byte picks one evenly. Sites seldom refuse these symbols.
const CLASSES: [&str; 4] = ["abcdefghijkmnopqrstuvwxyz", "ABCDEFGHJKLMNPQRSTUVWXYZ", "0123456789", "!-_*@"];
const USUAL_LENGTH: usize = 20;
const MIN_LENGTH: usize = 8;

/// Has a character of each class, as most sites demand.
pub(crate) fn generate(max_length: Option<usize>) -> Result<Secret, Error> {
    let length = max_length.unwrap_or(USUAL_LENGTH).min(USUAL_LENGTH);
    if length < MIN_LENGTH {
        return Err(Error::BadRequest("the field takes fewer than 8 characters; the owner must make this login"));
    }
    let alphabet: Vec<char> = CLASSES.concat().chars().collect();
    loop {
        let bytes = random::<USUAL_LENGTH>()?;
        let password: String = bytes[..length].iter().map(|&b| alphabet[usize::from(b) % alphabet.len()]).collect();
        if CLASSES.iter().all(|class| password.contains(|c| class.contains(c))) {
            return Ok(Secret::new(password));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn passwords_differ_and_fit_the_field() {
        assert_eq!(256 % CLASSES.concat().len(), 0);
        let passwords: HashSet<_> = (0..200).map(|_| generate(None).unwrap()).collect();
        assert_eq!(passwords.len(), 200);
        assert_eq!([12, 99].map(|most| generate(Some(most)).unwrap().expose().len()), [12, 20]);
        assert!(generate(Some(4)).is_err());
    }
}
