//! Dates as people type them.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use lab_agents::transcripts::facts::Millis;
use lab_protocol::{Error, Result};

pub fn bounds(since: Option<&str>, until: Option<&str>, zone: &TimeZone) -> Result<Range<Millis>> {
    let start = since.map_or(Ok(Millis::MIN), |text| {
        Ok::<_, Error>(parse(text, zone)?.start)
    })?;
    let end = until.map_or(Ok(Millis::MAX), |text| {
        Ok::<_, Error>(parse(text, zone)?.end)
    })?;
    if start >= end {
        return Err(Error::invalid("`since` is later than `until`").hint("swap them"));
    }
    Ok(start..end)
}

/// A date is its whole day, and a time is an instant.
fn parse(text: &str, zone: &TimeZone) -> Result<Range<Millis>> {
    let text = text.trim();
    let today = || Timestamp::now().to_zoned_datetime(zone.clone()).date();
    let midnight = |date: Date| {
        Ok::<_, jiff::Error>(
            date.to_zoned_datetime(zone.clone())?
                .timestamp()
                .as_millisecond(),
        )
    };
    let day = |date: Date| Ok(midnight(date)?..midnight(date.tomorrow()?)?);
    let instant = |at: Timestamp| at.as_millisecond()..at.as_millisecond();
    let parsed = match &*text.to_lowercase() {
        "today" => day(today()),
        "yesterday" => today().yesterday().and_then(day),
        _ if text.len() <= "2026-01-31".len() => text.replace('/', "-").parse().and_then(day),
        _ => text
            .parse()
            .or_else(|_| zone.to_timestamp(text.parse::<DateTime>()?))
            .map(instant),
    };
    parsed.map_err(|_| {
        Error::invalid(format!("cannot read `{text}` as a date")).hint(
            "write the year first, as in 2026-01-31 or 2026-01-31T14:30, or `today` or `yesterday`",
        )
    })
}
