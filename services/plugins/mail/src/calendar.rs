//! The events of an invitation, as lines for the model.
//!
//! A line that makes no sense is passed over, so a sloppy or cut calendar still gives its time and place. Times stay in
//! the zone that the sender named, which may be one that only the sender's program knows.

use std::collections::HashMap;

use chrono::{NaiveDate, NaiveDateTime};
use domain::text::shorten;

const EVENTS_SHOWN: usize = 5;
const SHORT_CHARS: usize = 300;
const DESCRIPTION_CHARS: usize = 2000;

/// By name: the offset in winter, and in summer.
type Zones<'a> = HashMap<&'a str, [Option<&'a str>; 2]>;

/// `NAME;PARAMETER=VALUE:value`
struct Property<'a> {
    name: String,
    parameters: Vec<&'a str>,
    value: &'a str,
}

/// Long lines are joined before they are decoded, since a fold may fall inside a character.
pub(crate) fn read(bytes: &[u8]) -> Option<String> {
    let mut unfolded = Vec::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        match line {
            [b' ' | b'\t', rest @ ..] => {
                while unfolded.pop_if(|byte: &mut u8| matches!(*byte, b'\r' | b'\n')).is_some() {}
                unfolded.extend_from_slice(rest);
            }
            _ => unfolded.extend_from_slice(line),
        }
    }
    domain::text::read(&unfolded)
}

/// Each event once: many senders attach the same calendar twice.
pub(crate) fn describe(calendars: impl Iterator<Item = String>) -> String {
    let mut shown = Vec::new();
    let mut has_more = false;
    for event in calendars.flat_map(|calendar| events(&calendar)) {
        match shown.len() {
            _ if shown.contains(&event) => {}
            EVENTS_SHOWN.. => has_more = true,
            _ => shown.push(event),
        }
    }
    shown.extend(has_more.then(|| "There are more events in the attached calendar.\n".into()));
    shown.concat()
}

fn events(calendar: &str) -> Vec<String> {
    let mut method = String::new();
    let mut open = Vec::new();
    let mut events = Vec::<Vec<Property<'_>>>::new();
    for property in calendar.lines().filter_map(Property::parse) {
        match (property.name.as_str(), events.last_mut()) {
            ("BEGIN", _) => {
                let is_event = property.value.eq_ignore_ascii_case("VEVENT");
                events.extend(is_event.then(Vec::new));
                open.push(is_event);
            }
            ("END", _) => drop(open.pop()),
            ("METHOD", _) => method = property.value.to_uppercase(),
            // An alarm and a time zone have a start and a description of their own.
            (_, Some(event)) if open.last() == Some(&true) => event.push(property),
            _ => {}
        }
    }
    let zones = zones(calendar);
    events.iter().map(|event| lines(event, &method, &zones)).collect()
}

/// The offsets of each zone whose name, unlike `Europe/Moscow`, may say nothing.
fn zones(calendar: &str) -> Zones<'_> {
    let mut zones = Zones::new();
    let (mut name, mut is_summer) = ("", false);
    for Property { name: key, value, .. } in calendar.lines().filter_map(Property::parse) {
        match key.as_str() {
            "TZID" => name = value,
            "BEGIN" => is_summer = value.eq_ignore_ascii_case("DAYLIGHT"),
            "TZOFFSETTO" if !name.contains('/') => zones.entry(name).or_default()[usize::from(is_summer)] = Some(value),
            _ => {}
        }
    }
    zones
}

fn lines(event: &[Property<'_>], method: &str, zones: &Zones<'_>) -> String {
    let find = |name: &str| event.iter().find(|property| property.name == name && !property.value.is_empty());
    let text = |name: &str, chars| find(name).map(|property| shorten(&unescaped(property.value), chars));
    let is_cancelled =
        method == "CANCEL" || find("STATUS").is_some_and(|it| it.value.eq_ignore_ascii_case("CANCELLED"));
    let title = if is_cancelled { "Cancelled event" } else { "Event" };
    let answer = find("ATTENDEE").filter(|_| method == "REPLY").map(|attendee| {
        format!("{} {}", attendee.person(), shorten(attendee.parameter("PARTSTAT").unwrap_or_default(), 20))
    });
    let time = |name: &str| find(name).map(|property| property.time(property.value, zones));
    let exceptions = event.iter().filter(|property| property.name == "EXDATE");
    let exceptions: Vec<_> = exceptions.flat_map(|it| it.value.split(',').map(|value| it.time(value, zones))).collect();
    let fields = [
        ("Starts", time("DTSTART")),
        ("Ends", time("DTEND")),
        ("Lasts", text("DURATION", SHORT_CHARS)),
        ("Repeats", text("RRULE", SHORT_CHARS)),
        ("Except", (!exceptions.is_empty()).then(|| shorten(&exceptions.join("; "), DESCRIPTION_CHARS))),
        ("In place of", time("RECURRENCE-ID")),
        ("Place", text("LOCATION", SHORT_CHARS)),
        ("Link", text("URL", SHORT_CHARS)),
        ("Organizer", find("ORGANIZER").map(Property::person)),
        ("Answer", answer),
        ("About", text("DESCRIPTION", DESCRIPTION_CHARS)),
    ];
    let fields = fields.into_iter().filter_map(|(name, value)| Some(format!("  {name}: {}\n", value?)));
    format!("{title}: {}\n{}", text("SUMMARY", SHORT_CHARS).unwrap_or_default(), fields.collect::<String>())
}

impl<'a> Property<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        // A colon or a semicolon between quotes belongs to a parameter's value.
        let unquoted = |mark: char| {
            let mut is_quoted = false;
            move |letter: char| {
                is_quoted ^= letter == '"';
                letter == mark && !is_quoted
            }
        };
        let (head, value) = line.split_once(unquoted(':'))?;
        let mut parts = head.split(unquoted(';'));
        Some(Self { name: parts.next()?.trim().to_uppercase(), parameters: parts.collect(), value: value.trim() })
    }

    fn parameter(&self, wanted: &str) -> Option<&'a str> {
        let mut pairs = self.parameters.iter().filter_map(|parameter| parameter.split_once('='));
        pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim_matches('"'))
    }

    fn person(&self) -> String {
        let address = self.value.split_once(':').map_or(self.value, |(_, address)| address);
        shorten(&format!("{} <{address}>", self.parameter("CN").unwrap_or_default()), SHORT_CHARS)
    }

    fn time(&self, written: &str, zones: &Zones<'_>) -> String {
        let value = written.to_uppercase();
        let zone = if value.ends_with('Z') { Some("UTC") } else { self.parameter("TZID") };
        let offsets = match zone.and_then(|zone| zones.get(zone)) {
            Some([Some(winter), Some(summer)]) if winter != summer => format!(", UTC{winter}, in summer UTC{summer}"),
            Some([Some(offset), _] | [_, Some(offset)]) => format!(", UTC{offset}"),
            _ => String::new(),
        };
        let zone = shorten(&format!("{}{offsets}", zone.unwrap_or("local time")), 120);
        if let Ok(time) = NaiveDateTime::parse_from_str(value.trim_end_matches('Z'), "%Y%m%dT%H%M%S") {
            return format!("{} ({zone})", time.format("%a %Y-%m-%d %H:%M"));
        }
        // An event of whole days ends before the day that it names.
        let day = NaiveDate::parse_from_str(&value, "%Y%m%d").ok();
        match day.and_then(|day| if self.name == "DTEND" { day.pred_opt() } else { Some(day) }) {
            Some(day) => format!("{} (all day)", day.format("%a %Y-%m-%d")),
            None => format!("{} ({zone})", shorten(written, 40)),
        }
    }
}

fn unescaped(value: &str) -> String {
    let plain = |part: &str| part.replace("\\n", " ").replace("\\N", " ").replace("\\,", ",").replace("\\;", ";");
    value.split("\\\\").map(plain).collect::<Vec<_>>().join("\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEETING: &str = "BEGIN:VCALENDAR\nMETHOD:REQUEST\nBEGIN:VTIMEZONE\nBEGIN:STANDARD\nDTSTART:16010101T030000\n\
        END:STANDARD\nEND:VTIMEZONE\nBEGIN:VEVENT\nORGANIZER;CN=\"Orlova; Anna\":mailto:anna@example.org\n\
        BEGIN:VALARM\nDESCRIPTION:REMINDER\nEND:VALARM\nSUMMARY;LANGUAGE=ru:Защита\n\
        DTSTART;TZID=\"(UTC+03:00) Moscow\":20270305T183000\nDTEND:20270305T170000Z\nRRULE:FREQ=WEEKLY\n\
        LOCATION:Lenina 5\\, ro\n om 12\nEND:VEVENT\nEND:VCALENDAR\n";

    fn described(calendars: &[&str]) -> String {
        describe(calendars.iter().filter_map(|calendar| read(calendar.as_bytes())))
    }

    #[test]
    fn an_event_is_told_once_with_its_own_times_and_not_its_alarms_or_zones() {
        let expected = "Event: Защита\n  Starts: Fri 2027-03-05 18:30 ((UTC+03:00) Moscow)\n  \
            Ends: Fri 2027-03-05 17:00 (UTC)\n  Repeats: FREQ=WEEKLY\n  Place: Lenina 5, room 12\n  \
            Organizer: Orlova; Anna <anna@example.org>\n";
        assert_eq!(described(&[MEETING, MEETING]), expected);
    }

    #[test]
    fn whole_days_end_on_their_last_day_and_a_cancellation_says_so() {
        let fair = "method:cancel\nbegin:vevent\nsummary:Fair\ndtstart;value=DATE:20270227\ndtend;value=DATE:20270301";
        let expected = "Cancelled event: Fair\n  Starts: Sat 2027-02-27 (all day)\n  Ends: Sun 2027-02-28 (all day)\n";
        assert_eq!(described(&[fair]), expected);
    }

    #[test]
    fn a_fold_inside_a_letter_a_zone_of_the_senders_own_and_a_skipped_day_are_read() {
        let calendar = "BEGIN:VTIMEZONE\r\nTZID:Custom\r\nBEGIN:STANDARD\r\nTZOFFSETTO:+0500\r\nEND:STANDARD\r\n\
            END:VTIMEZONE\r\nBEGIN:VEVENT\r\nDTSTART;TZID=Custom:20270305T093000\r\n\
            EXDATE:20270305T043000Z,20270312T043000Z\r\nLOCATION:Москва";
        let (before, after) = calendar.as_bytes().split_at(calendar.len() - 1);
        let expected = "Event: \n  Starts: Fri 2027-03-05 09:30 (Custom, UTC+0500)\n  \
            Except: Fri 2027-03-05 04:30 (UTC); Fri 2027-03-12 04:30 (UTC)\n  Place: Москва\n";
        assert_eq!(describe(read(&[before, b"\r\n ", after].concat()).into_iter()), expected);
    }

    #[test]
    fn a_long_calendar_says_that_it_has_more() {
        let many: String = (0..50).map(|day| format!("BEGIN:VEVENT\nSUMMARY:{day}\nEND:VEVENT\n")).collect();
        assert!(described(&[&many]).ends_with("Event: 4\nThere are more events in the attached calendar.\n"));
    }

    #[test]
    fn damage_to_another_line_leaves_the_place() {
        let mut random = fastrand::Rng::with_seed(21);
        for _ in 0..500 {
            let junk: String = (0..random.usize(..12))
                .map(|_| random.choice(":;\"=\\ж\t".chars().collect::<Vec<_>>()).unwrap())
                .collect();
            let damaged = MEETING.replace("DTEND", &format!("DTEND{junk}")).replace("170000Z", &junk);
            assert!(described(&[&damaged]).contains("Place: Lenina 5, room 12"), "{junk}");
        }
    }
}
