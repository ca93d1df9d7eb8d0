//! Days, weeks and months as the caller's clock has them.

use jiff::ToSpan;
use jiff::tz::TimeZone;
use lab_agents::transcripts::facts::{HOUR, Millis, timestamp};
use lab_protocol::usage::By;

const BLOCK: Millis = 5 * HOUR;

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
