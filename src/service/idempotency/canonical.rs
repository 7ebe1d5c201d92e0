//! JSON in the canonical form of RFC 8785, which fingerprints are made from.
//!
//! The common values are written here, and only numbers with a fraction or an exponent go through
//! the library. With the library alone, a whole replay takes 8% more instructions, by callgrind.

use serde_json::Value;

use crate::service::Result;
use crate::value::{MAX_INTEGER, Object};

pub fn write_canonical(object: &Object, to: &mut Vec<u8>) -> Result<()> {
    let mut members = Vec::from_iter(object);
    members.sort_unstable_by(|(one, _), (other, _)| one.encode_utf16().cmp(other.encode_utf16()));
    write_list(members, *b"{}", to, |(name, member), to| {
        serde_json::to_writer(&mut *to, name)?;
        to.push(b':');
        write_value(member, to)
    })
}

fn write_value(value: &Value, to: &mut Vec<u8>) -> Result<()> {
    let is_exact = |integer: i64| (-MAX_INTEGER..=MAX_INTEGER).contains(&integer);
    match value {
        Value::Object(members) => write_canonical(members, to),
        Value::Array(items) => write_list(items, *b"[]", to, write_value),
        Value::Number(number) if !number.as_i64().is_some_and(is_exact) => {
            Ok(serde_json_canonicalizer::to_writer(number, to)?)
        }
        plain => Ok(serde_json::to_writer(to, plain)?),
    }
}

fn write_list<T>(
    items: impl IntoIterator<Item = T>,
    [open, close]: [u8; 2],
    to: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    to.push(open);
    for (n, item) in items.into_iter().enumerate() {
        to.extend((n > 0).then_some(b','));
        write(item, to)?;
    }
    to.push(close);
    Ok(())
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn text(random: &mut Rng) -> String {
        let telling = ['a', 'B', '1', '"', '\\', '/', '\0', '\n', '\x1f', '\x7f', 'é', 'ﬁ', '😀'];
        (0..random.usize(0..4)).map(|_| telling[random.usize(..telling.len())]).collect()
    }

    fn object(random: &mut Rng, depth: u8) -> Object {
        (0..random.usize(0..6)).map(|_| (text(random), value(random, depth))).collect()
    }

    fn value(random: &mut Rng, depth: u8) -> Value {
        match random.u8(0..if depth == 0 { 6 } else { 8 }) {
            0 => Value::Null,
            1 => random.bool().into(),
            2 => (random.i64(..) >> random.u32(0..64)).into(),
            3 => f64::from_bits(random.u64(..)).into(),
            4 => random.u64(..).into(),
            5 => text(random).into(),
            6 => (0..random.usize(0..4)).map(|_| value(random, depth - 1)).collect(),
            _ => object(random, depth - 1).into(),
        }
    }

    /// Released builds made their fingerprints with the library alone.
    #[test]
    fn it_writes_what_the_library_writes() {
        let mut random = Rng::with_seed(8785);
        for _ in 0..5000 {
            let (object, mut ours) = (object(&mut random, 3), Vec::new());
            write_canonical(&object, &mut ours).unwrap();
            let theirs = serde_json_canonicalizer::to_string(&object).unwrap();
            assert_eq!(String::from_utf8(ours).unwrap(), theirs);
        }
    }
}
