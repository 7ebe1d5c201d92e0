//! The steps that a program takes at a server such as a database. Every message is one, unless it
//! surely changes nothing: it only logs in, or reads.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::check::recorder::Step;

/// A longer message is always a step.
pub const READ_BYTES: usize = 16 << 10;

/// Those that wait for a job are among them, since an idle worker sends these without end.
const REDIS_READS: &str = "auth blmove blpop brpop brpoplpush bzpopmin client echo exists get \
    hello hexists hget hgetall hmget info keys llen lrange mget multi ping psubscribe pttl publish \
    punsubscribe quit scan scard select sismember smembers subscribe ttl type unsubscribe unwatch \
    watch xread xreadgroup zcard zrange zrangebyscore zrevrangebyscore zscore";

const SQL_READS: &str = "begin deallocate discard listen release rollback savepoint set show start";

/// The first bytes of TLS records that carry no data.
const TLS_OVERHEAD: [u8; 3] = [0x14, 0x15, 0x16];

pub fn step(message: &[u8]) -> Option<Step> {
    let known = [to_redis, to_postgresql, to_mysql, of_http].iter().find_map(|read| read(message));
    let commands = match (known, message) {
        (_, []) => return None,
        (_, [record, 3, ..]) if TLS_OVERHEAD.contains(record) && message.len() > 5 => return None,
        (Some(commands), _) if !commands.is_empty() || message.len() < READ_BYTES => commands,
        _ => vec!["a message".to_owned()],
    };
    let what = format!("sends {}", commands.first()?);
    Some(Step { kind: what.clone(), what, may_fill_a_cache: false })
}

// Each of these gives the commands that may change something, if the message is in its protocol.
// No value of the program's is among their words.

fn to_redis(message: &[u8]) -> Option<Vec<String>> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|\r\n)\*\d+\r\n\$\d+\r\n([A-Za-z.]{1,32})").expect("the pattern is valid")
    });
    let text = String::from_utf8_lossy(message);
    COMMAND.find(&text).filter(|first| first.start() == 0)?;
    let names = COMMAND.captures_iter(&text).map(|found| found[1].to_ascii_uppercase());
    Some(names.filter(|name| !is_among(REDIS_READS, name)).collect())
}

/// A message is a row of frames, each with a letter and its length. Those that open a connection
/// have no letter.
fn to_postgresql(mut message: &[u8]) -> Option<Vec<String>> {
    let length_of = |frame: &[u8]| Some(u32::from_be_bytes(*frame.first_chunk()?) as usize);
    if length_of(message) == Some(message.len())
        && matches!(message, [_, _, _, _, 0 | 4, 3 | 210, ..])
    {
        return Some(Vec::new());
    }
    let (mut commands, mut prepared) = (Vec::new(), None);
    while let Some((letter, rest)) = message.split_first() {
        let (frame, rest) = rest.split_at_checked(length_of(rest)?)?;
        let mut texts = frame.get(4..)?.split(|byte| *byte == 0);
        match letter {
            b'Q' => commands.extend(changes_in(texts.next()?)),
            b'P' => prepared = Some(changes_in(texts.nth(1)?)),
            b'E' => commands.extend(prepared.take().unwrap_or(vec!["a prepared statement".into()])),
            b'B' | b'C' | b'D' | b'H' | b'S' | b'X' | b'p' => {}
            _ => return None,
        }
        message = rest;
    }
    Some(commands)
}

/// A packet has its length and its number, and the first of an exchange starts with a command.
fn to_mysql(message: &[u8]) -> Option<Vec<String>> {
    let (&[low, middle, high, number], rest) = message.split_first_chunk()?;
    const QUIT_PING_PREPARE_OR_CLOSE: [u8; 4] = [0x01, 0x0e, 0x16, 0x19];
    match rest {
        _ if u32::from_le_bytes([low, middle, high, 0]) as usize != rest.len() => None,
        [0x03, 0, 1, sql @ ..] | [0x03, sql @ ..] if number == 0 => Some(changes_in(sql)),
        [command, ..] if number == 0 && QUIT_PING_PREPARE_OR_CLOSE.contains(command) => {
            Some(vec![])
        }
        _ => None,
    }
}

fn of_http(message: &[u8]) -> Option<Vec<String>> {
    message.starts_with(b"GET /").then(Vec::new)
}

/// The first words of each statement that is not surely a read, such as `INSERT INTO orders`.
fn changes_in(sql: &[u8]) -> Vec<String> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"(?i)^(?:(?:insert[a-z ]*? into|update|delete from)\s+[\w."`]{1,60}|[a-z]{1,20})"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let sql = String::from_utf8_lossy(sql);
    let statements = sql.split(';').map(str::trim).filter(|one| !one.is_empty() && !is_a_read(one));
    let start = |statement| START.find(statement).map_or("a statement", |start| start.as_str());
    statements.map(|statement| start(statement).replace(['"', '`'], "")).collect()
}

/// A `SELECT` can call a function that writes, so it must read from a table.
fn is_a_read(statement: &str) -> bool {
    static FROM_A_TABLE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?is)^select\s+(1$|set_config\(|.*\sfrom\s+[\w."`]+(\s|$|[),]))"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let first_word = statement.split_whitespace().next().unwrap_or_default();
    is_among(SQL_READS, first_word) || FROM_A_TABLE.is_match(statement)
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(letter: char, body: &str) -> Vec<u8> {
        [&[letter as u8][..], &(body.len() as u32 + 4).to_be_bytes(), body.as_bytes()].concat()
    }

    fn packet(body: &str) -> Vec<u8> {
        [&(body.len() as u32).to_le_bytes()[..], body.as_bytes()].concat()
    }

    #[test]
    fn only_a_message_that_surely_changes_nothing_is_no_step() {
        let executed = |sql: &str| [frame('P', &format!("\0{sql}\0")), frame('E', "\0")].concat();
        for (message, what) in [
            (frame('Q', "SELECT 1 FROM \"orders\" WHERE id = 7\0"), None),
            (frame('Q', "BEGIN; SET TIME ZONE 'UTC'\0"), None),
            (frame('Q', "select book(7)\0"), Some("select")),
            (frame('Q', "select * from book(7)\0"), Some("select")),
            (frame('Q', "BEGIN; UPDATE orders SET card = '4242'\0"), Some("UPDATE orders")),
            (executed("select paid from orders"), None),
            (executed("insert into \"credits\" values ($1)"), Some("insert into credits")),
            (frame('E', "\0"), Some("a prepared statement")),
            (packet("\x03SELECT paid FROM orders"), None),
            (packet("\x03\0\x01DELETE FROM `orders`"), Some("DELETE FROM orders")),
            (b"*2\r\n$3\r\nget\r\n$1\r\na\r\n".into(), None),
            (b"*2\r\n$3\r\nGET\r\n$1\r\na\r\n*2\r\n$4\r\nincr\r\n$1\r\na\r\n".into(), Some("INCR")),
            (b"\x17\x03\x03\0\x02ab".into(), Some("a message")),
            (b"POST /orders HTTP/1.1\r\n\r\n".into(), Some("a message")),
        ] {
            let wanted = what.map(|what| format!("sends {what}"));
            assert_eq!(step(&message).map(|step| step.what), wanted, "{message:?}");
        }
    }

    #[test]
    fn no_bytes_make_it_panic() {
        let mut random = fastrand::Rng::with_seed(29);
        for _ in 0..20_000 {
            let length = random.usize(..12);
            step(&Vec::from_iter(
                (0..length).map(|_| *random.choice(b"\0\0\0\x03\x04\x05QPE*").unwrap()),
            ));
        }
    }
}
