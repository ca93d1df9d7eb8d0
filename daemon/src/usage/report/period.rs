//! Days, weeks and months as the caller's clock has them.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use lab_agents::transcripts::facts::{HOUR, Millis, timestamp};
use lab_protocol::usage::By;
use lab_protocol::{Error, Result};

const BLOCK: Millis = 5 * HOUR;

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

/// Names the period of each instant, which must come in order of time.
pub struct Periods<'a> {
    by: By,
    zone: &'a TimeZone,
    name: String,
    /// The name holds before this.
    end: Millis,
}

impl<'a> Periods<'a> {
    pub fn new(by: By, zone: &'a TimeZone) -> Self {
        Self {
            by,
            zone,
            name: String::new(),
            end: Millis::MIN,
        }
    }

    pub fn of(&mut self, at: Millis) -> &str {
        if at < self.end {
            return &self.name;
        }
        if self.by == By::Block {
            let start = at.div_euclid(HOUR) * HOUR;
            self.name = timestamp(start)
                .to_zoned_datetime(self.zone.clone())
                .strftime("%Y-%m-%d %H:%M")
                .to_string();
            self.end = start + BLOCK;
            return &self.name;
        }
        let local = timestamp(at).to_zoned_datetime(self.zone.clone());
        let date = local.date();
        self.name = match self.by {
            By::Month => date.strftime("%Y-%m").to_string(),
            By::Week => date
                .saturating_sub(date.weekday().to_monday_zero_offset().days())
                .to_string(),
            _ => date.to_string(),
        };
        self.end = local
            .end_of_day()
            .map_or(at, |end| end.timestamp().as_millisecond());
        &self.name
    }
}
