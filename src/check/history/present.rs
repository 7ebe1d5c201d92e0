//! The present time, where a client has put it into a request. It differs with each attempt, and
//! does not make a retry other work.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;

use crate::value::text::ends_in_one_of;
use crate::value::{DAY_SECONDS, Timestamp};

const MASK: &str = "{now}";

/// How many seconds old a time can be, and still count as the present.
const AGE: std::ops::RangeInclusive<i64> = -5..=900;

/// An id that is made from the clock still names a piece of work.
const ID_WORDS: &str = "id ref reference number";

static DATE_AND_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)?";
    Regex::new(pattern).expect("the pattern is valid")
});

/// `value`, with a mask wherever it has the time `now`.
pub fn without_the_present(mut value: Value, now: Timestamp) -> Value {
    mask(&mut value, "", now);
    value
}

/// `text`, with a mask for each date and time or Unix time that is within a day of `now`.
pub fn text_without_the_present(text: &str, now: Timestamp) -> String {
    static UNIX_TIME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b\d{10,19}(\.\d+)?\b").expect("the pattern is valid"));
    let shown = |time: &Captures, seconds: Option<i64>| {
        let is_near = seconds.is_some_and(|seconds| (now.seconds() - seconds).abs() < DAY_SECONDS);
        if is_near { MASK } else { &time[0] }.to_owned()
    };
    let text = DATE_AND_TIME.replace_all(text, |time: &Captures| shown(time, seconds_of(time)));
    UNIX_TIME.replace_all(&text, |time: &Captures| shown(time, unix_seconds(&time[0]))).into_owned()
}

/// Whether it holds a time of day, or is a Unix time.
pub fn looks_like_a_time(text: &str) -> bool {
    let fits =
        |(byte, wanted): (&u8, u8)| *byte == wanted || wanted == b'#' && byte.is_ascii_digit();
    text.as_bytes().windows(8).any(|window| window.iter().zip(*b"##:##:##").all(fits))
        || unix_seconds(text)
            .is_some_and(|seconds| (1_500_000_000..2_500_000_000).contains(&seconds))
}

fn mask(value: &mut Value, name: &str, now: Timestamp) {
    let is_now = |text: &str| {
        unix_seconds(text).is_some_and(|seconds| AGE.contains(&(now.seconds() - seconds)))
            && !ends_in_one_of(ID_WORDS, name)
    };
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, name, now)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| mask(field, name, now)),
        Value::Number(number) if is_now(&number.to_string()) => *value = MASK.into(),
        Value::String(text) if is_now(text) => *value = MASK.into(),
        Value::String(text) if looks_like_a_time(text) => {
            let hide = |time: &Captures| if tells(time, now) { MASK } else { &time[0] }.to_owned();
            *text = DATE_AND_TIME.replace_all(text, hide).into_owned();
        }
        _ => {}
    }
}

/// Reads a number of seconds, milliseconds, microseconds or nanoseconds since 1970.
fn unix_seconds(text: &str) -> Option<i64> {
    let whole = text.split('.').next().filter(|whole| [10, 13, 16, 19].contains(&whole.len()))?;
    text.parse::<f64>().ok().and(whole.get(..10)?.parse().ok())
}

/// A time with no zone is read as UTC.
fn seconds_of(time: &Captures) -> Option<i64> {
    let text = format!("{}T{}{}", &time[1], &time[2], time.get(4).map_or("Z", |z| z.as_str()));
    Timestamp::parse(&text).map(Timestamp::seconds)
}

fn tells(time: &Captures, now: Timestamp) -> bool {
    let (fraction, zone) = (time.get(3), time.get(4));
    let Some(age) = seconds_of(time).map(|then| now.seconds() - then) else { return false };
    // A time with no zone may be a local one. Only a clock gives one with parts of a second.
    let is_from_a_clock = fraction.is_some_and(|part| part.as_str().contains(|c| c > '0'));
    AGE.contains(&age) || (zone.is_none() && is_from_a_clock && age.abs() < DAY_SECONDS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_present_is_masked_in_its_usual_forms_and_other_times_and_ids_stay() {
        let now = Timestamp::parse("2030-01-31T12:00:00Z").unwrap();
        let seconds = now.seconds();
        let present = json!([
            seconds - 2,
            now.0.to_string(),
            seconds as f64 + 0.25,
            "2030-01-31T13:00:00+01:00",
            "2030-01-31 11:59:59",
            "2030-01-31T07:00:00.123456",
        ]);
        assert_eq!(without_the_present(present, now), json!(vec![MASK; 6]));
        let others = json!({"orderId": now.0, "at": [seconds + 3600, "2030-01-31T14:00:00.000"]});
        assert_eq!(without_the_present(others.clone(), now), others);
    }
}
