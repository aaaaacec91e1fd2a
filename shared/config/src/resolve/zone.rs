//! The time zone of a config that names none.

use std::{fs, path::Path};

use domain::Zone;

use crate::{file::values, variables::Variables};

/// Compose mounts the host's `/etc/localtime` where this says.
const HOST_FILE_VARIABLE: &str = "LLMAGENT_ZONE_FILE";
const ZONE_FILES: &str = "/usr/share/zoneinfo";

pub(super) fn of_host(variables: &Variables) -> Option<Zone> {
    let named = variables.get("TZ").and_then(|name| values::zone(name.trim_start_matches(':')).ok());
    named.or_else(|| match variables.get(HOST_FILE_VARIABLE) {
        Some(file) => alike(&fs::read(file).ok()?, Path::new(ZONE_FILES)),
        None => values::zone(&iana_time_zone::get_timezone().ok()?).ok(),
    })
}

/// A zone's file has no name in it, and another release may write it otherwise. Its last line is today's rule.
fn alike(host: &[u8], folder: &Path) -> Option<Zone> {
    let rule = |file: &[u8]| file.rsplit(|byte| *byte == b'\n').nth(1).map(<[u8]>::to_vec);
    let files = Zone::all().filter_map(|zone| Some((zone, fs::read(folder.join(zone.name())).ok()?)));
    let distance =
        |(zone, file): &(Zone, Vec<u8>)| (file != host, file.len().abs_diff(host.len()), !zone.name().contains('/'));
    files.filter(|(_, file)| rule(file) == rule(host)).min_by_key(distance).map(|(zone, _)| zone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_is_known_by_its_file_or_else_by_its_rule() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("Europe")).unwrap();
        let zones = [
            ("W-SU", "ab\nMSK-3\n"),
            ("Europe/Moscow", "ab\nMSK-3\n"),
            ("Europe/Kirov", "cdef\nMSK-3\n"),
            ("UTC", "\nUTC0\n"),
        ];
        zones.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
        let found = ["ab\nMSK-3\n", "cdef\nMSK-3\n", "xy\nMSK-3\n", "\nJST-9\n"]
            .map(|host| alike(host.as_bytes(), folder.path()).map(Zone::name));
        assert_eq!(found, [Some("Europe/Moscow"), Some("Europe/Kirov"), Some("Europe/Moscow"), None]);
    }
}
