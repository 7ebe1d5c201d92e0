//! An HTTP client that never retries, and its answers.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use ureq::http::{HeaderMap, Request};

use super::{AUTHORIZE, Value, column, new_key};

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    pub url: String,
    pub api_key: String,
    headers: Vec<(String, String)>,
}

impl Client {
    pub fn new(url: &str, api_key: &str) -> Self {
        Self::with_timeout(url, api_key, Duration::from_secs(90))
    }

    pub fn with_timeout(url: &str, api_key: &str, timeout: Duration) -> Self {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(timeout));
        Self {
            agent: config.build().into(),
            url: url.into(),
            api_key: api_key.into(),
            headers: vec![],
        }
    }

    pub fn holding(&self, api_key: &str) -> Self {
        Self { api_key: api_key.into(), ..self.clone() }
    }

    pub fn header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.into(), value.into()));
        client
    }

    pub fn key(&self, key: &str) -> Self {
        self.header("idempotency-key", key)
    }

    pub fn fresh(&self) -> Self {
        self.key(&new_key())
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string())
    }

    pub fn patch(&self, path: &str, body: Value) -> Answer {
        self.send("PATCH", path, body.to_string())
    }

    pub fn send(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Answer {
        self.attempt(method, path, body).unwrap()
    }

    pub fn try_post(&self, path: &str, body: &Value) -> Result<Answer, ureq::Error> {
        self.attempt("POST", path, body.to_string())
    }

    pub fn attempt(
        &self,
        method: &str,
        path: &str,
        body: impl Into<Vec<u8>>,
    ) -> Result<Answer, ureq::Error> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if !self.api_key.is_empty() {
            request = request.header("authorization", format!("Bearer {}", self.api_key));
        }
        if self.headers.iter().all(|(name, _)| name != "content-type") {
            request = request.header("content-type", "application/json");
        }
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let (head, mut body) = self.agent.run(request.body(body.into())?)?.into_parts();
        let text = body.read_to_string()?;
        let json = serde_json::from_str(&text).unwrap_or_default();
        Ok(Answer { status: head.status.as_u16(), headers: head.headers, text, json })
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        stream
    }

    /// Sends a request on a socket of its own, for a test that looks at bytes or hangs up.
    pub fn open(&self, line: &str, body: &str) -> TcpStream {
        self.send_on(self.connect(), line, body).unwrap()
    }

    /// Sends a binding's head with this header for its length, and then `body`.
    pub fn begin(&self, length: &str, body: &str) -> TcpStream {
        let (mut connection, key) = (self.connect(), &self.api_key);
        let head =
            format!("POST {AUTHORIZE} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {key}");
        // A server that refuses early may close before all is sent.
        let _ = write!(connection, "{head}\r\n{length}\r\n\r\n{body}");
        connection
    }

    /// Posts, and resets the connection without waiting for the answer.
    pub fn reset_after(&self, path: &str, body: &Value) -> Option<()> {
        let stream = TcpStream::connect(self.url.trim_start_matches("http://")).ok()?;
        let stream = self.send_on(stream, &format!("POST {path}"), &body.to_string()).ok()?;
        socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO)).ok()
    }

    fn send_on(&self, mut stream: TcpStream, line: &str, body: &str) -> std::io::Result<TcpStream> {
        let headers = String::from_iter(
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")),
        );
        let (api_key, length) = (&self.api_key, body.len());
        let request = format!(
            "{line} HTTP/1.1\r\nhost: test\r\nconnection: close\r\nauthorization: Bearer {api_key}\r\n\
             content-length: {length}\r\n{headers}\r\n{body}"
        );
        stream.write_all(request.as_bytes()).map(|()| stream)
    }

    pub fn raw(&self, line: &str, body: &str) -> std::io::Result<String> {
        let mut received = String::new();
        self.open(line, body).read_to_string(&mut received).map(|_| received)
    }
}

/// What comes first on a connection, which is nothing if it was closed.
pub fn head_of(mut connection: &TcpStream) -> String {
    let mut head = [0; 1000];
    let length = connection.read(&mut head).unwrap_or(0);
    String::from_utf8_lossy(&head[..length]).into_owned()
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

impl std::ops::Index<&str> for Answer {
    type Output = Value;

    fn index(&self, member: &str) -> &Value {
        &self.json[member]
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    /// Also checks the envelope that every error travels in.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> Self {
        assert_eq!((self.status, self.code()), (status, code), "{}", self.text);
        let (error, retryable) = (&self["error"], self["error"]["retryable"].as_bool().unwrap());
        assert!(error["message"].is_string() && error["details"].is_object(), "{error}");
        assert_eq!(error["request_id"].as_str(), self.header("request-id"));
        assert_eq!(self.header("x-should-retry"), Some(&*retryable.to_string()));
        assert_eq!(self.header("retry-after").is_some(), retryable);
        self
    }

    #[track_caller]
    pub fn invalid(self, field: &str) -> Self {
        let answer = self.refused(422, "invalid_request");
        assert_eq!(answer["error"]["details"]["field"], field, "{}", answer.text);
        answer
    }

    #[track_caller]
    pub fn decided(self, decision: &str, reasons: &[&str]) -> Self {
        assert_eq!(self["decision"], decision, "{}", self.text);
        assert_eq!(column(&self["reasons"], "code"), reasons, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn authorized(self) -> Self {
        self.decided("AUTHORIZED", &[])
    }

    pub fn code(&self) -> &str {
        self["error"]["code"].as_str().unwrap_or_default()
    }

    pub fn message(&self) -> &str {
        self["error"]["message"].as_str().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn str(&self, member: &str) -> String {
        self[member].as_str().unwrap_or_else(|| panic!("no {member} in {}", self.text)).to_owned()
    }

    #[track_caller]
    pub fn id(&self) -> String {
        self.str("authorization_id")
    }

    /// The path of this authorization, or of one of its actions.
    #[track_caller]
    pub fn path(&self, action: &str) -> String {
        format!("/api/v1/authorizations/{}{action}", self.id())
    }

    /// One member of each item of a list.
    pub fn column(&self, member: &str) -> Vec<String> {
        column(&self["data"], member)
    }

    #[track_caller]
    pub fn count(&self) -> usize {
        self["data"].as_array().unwrap_or_else(|| panic!("no list: {}", self.text)).len()
    }

    /// Seconds from one of its times to another.
    pub fn seconds(&self, from: &str, to: &str) -> i64 {
        let moment = |member| self.str(member).parse::<jiff::Timestamp>().unwrap();
        moment(to).duration_since(moment(from)).as_secs()
    }
}
