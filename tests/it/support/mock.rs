//! Another API on loopback, for a proxy to stand before. It knows nothing of idempotency keys.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;
use ureq::http::{HeaderMap, HeaderName};

use super::{Value, json, new_key};

/// A request, as a server on loopback read it.
#[derive(Clone, Debug)]
pub struct Received {
    /// Such as `POST /v1/charges?expand=customer`.
    pub line: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Received {
    /// `None` once the client has closed the connection.
    pub fn read(from: &mut impl BufRead) -> Option<Self> {
        let mut lines = from.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next()?.trim_end_matches(" HTTP/1.1").to_owned();
        let headers = HeaderMap::from_iter(lines.map(|line| {
            let (name, value) = line.split_once(':').unwrap();
            (name.parse::<HeaderName>().unwrap(), value.trim().parse().unwrap())
        }));
        let mut request = Self { line, headers, body: Vec::new() };
        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        request.body.resize(length, 0);
        from.read_exact(&mut request.body).ok()?;
        Some(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

/// A whole answer. `head` is a status, and perhaps headers after it.
pub fn response(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    [format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

pub fn json_response(status: u16, body: Value) -> Vec<u8> {
    response(&format!("{status} Mock\r\ncontent-type: application/json"), body.to_string())
}

pub struct Mock {
    pub url: String,
    traffic: Arc<Mutex<Traffic>>,
}

#[derive(Default)]
struct Traffic {
    connections: usize,
    requests: Vec<Received>,
}

impl Mock {
    /// Answers every request with 200 and a new `id`.
    pub fn with_new_ids() -> Self {
        Self::answering(|_| json_response(200, json!({"id": format!("ch_{}", new_key())})))
    }

    /// `answer` gives the bytes to send. It runs until the tests end.
    pub fn answering(answer: impl Fn(&Received) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mock = Self { url, traffic: Arc::default() };
        let traffic = mock.traffic.clone();
        let serve = Arc::new(move |stream: TcpStream| {
            traffic.lock().connections += 1;
            let mut reader = BufReader::new(&stream);
            while let Some(request) = Received::read(&mut reader) {
                traffic.lock().requests.push(request.clone());
                let _ = (&stream).write_all(&answer(&request));
            }
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        mock
    }

    /// An address of this same mock that is not a loopback address.
    pub fn url_off_loopback(&self) -> String {
        self.url.replace("127.0.0.1", "0.0.0.0")
    }

    pub fn requests(&self) -> Vec<Received> {
        self.traffic.lock().requests.clone()
    }

    pub fn connections(&self) -> usize {
        self.traffic.lock().connections
    }
}

/// The URL of a port that refuses connections, for as long as the socket is kept.
pub fn closed_port() -> (socket2::Socket, String) {
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap().as_socket().unwrap());
    (socket, url)
}
