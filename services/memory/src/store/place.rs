//! A place is a passage's number and a line within it.
//!
//! A passage is an unbroken stretch of one conversation. Since places alone tell who is whose neighbour, context is
//! added when searching, and no entry's words are ever stored with another's.

pub(crate) const LINES: usize = 64;
/// The line of an entry that has no neighbours, such as a note.
pub(crate) const ALONE: usize = LINES - 1;

pub(crate) fn new(passage: i64, line: usize) -> i64 {
    passage * LINES as i64 + line as i64
}

pub(crate) fn passage(place: i64) -> i64 {
    place / LINES as i64
}

pub(crate) fn line(place: i64) -> usize {
    place as usize % LINES
}
