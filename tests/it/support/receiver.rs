//! A webhook receiver on loopback.

use std::io::{BufReader, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use ureq::http::HeaderMap;

use super::{Received, Value, eventually};

pub struct Receiver {
    listener: TcpListener,
    pub url: String,
}

/// A delivery that waits for its answer.
pub struct Delivery {
    stream: TcpStream,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Receiver {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self { url: format!("http://{}/hook", listener.local_addr().unwrap()), listener }
    }

    pub fn was_called(&self) -> bool {
        self.listener.accept().is_ok()
    }

    pub fn next(&self) -> Delivery {
        eventually(|| self.try_next())
    }

    pub fn try_next(&self) -> Option<Delivery> {
        let (stream, _) = self.listener.accept().ok()?;
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let Received { headers, body, .. } = Received::read(&mut BufReader::new(&stream))?;
        Some(Delivery { stream, headers, body })
    }
}

impl Delivery {
    /// Whether the sender still waits for the answer.
    pub fn is_awaited(&self) -> bool {
        self.stream.set_nonblocking(true).unwrap();
        self.stream.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    /// Whether one of its signatures is under this secret, as Standard Webhooks describes.
    pub fn is_signed_with(&self, secret: &str) -> bool {
        use base64::prelude::{BASE64_STANDARD, Engine};
        use ring::hmac;
        let header = |name: &str| self.headers[name].to_str().unwrap();
        let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap()).unwrap();
        let start = format!("{}.{}.", header("webhook-id"), header("webhook-timestamp"));
        let message = [start.as_bytes(), &self.body].concat();
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &message);
        let wanted = format!("v1,{}", BASE64_STANDARD.encode(tag));
        header("webhook-signature").split(' ').any(|signature| signature == wanted)
    }

    /// `head` is a status, and perhaps headers after it. Gives the event.
    pub fn answer(mut self, head: &str) -> Value {
        // Its sender may have been killed.
        let _ = write!(
            self.stream,
            "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
        );
        serde_json::from_slice(&self.body).unwrap()
    }
}
