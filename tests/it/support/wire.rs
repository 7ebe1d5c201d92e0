//! The network between one node and PostgreSQL. While it is cut it holds all bytes back, and once
//! it is mended it delivers them late, as TCP does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::postgres::{own_host, url_of};

/// A moment in an append.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    BeforeStatement,
    /// PostgreSQL has run the statement and holds its lock, but has not been told to commit.
    BeforeCommit,
    AfterCommit,
}

#[derive(Default)]
struct State {
    is_cut: bool,
    /// The next append's fault, and whether that closes its connection instead of cutting the wire.
    armed: Option<(Cut, bool)>,
}

#[derive(Clone)]
pub struct Wire {
    state: Arc<(Mutex<State>, Condvar)>,
    pub url: String,
}

/// The protocol's message that ends a statement's transaction.
const SYNC: &[u8] = b"S\0\0\0\x04";

impl Wire {
    pub fn to(addresses: &[String]) -> Self {
        let listeners =
            Vec::from_iter(addresses.iter().map(|_| TcpListener::bind((own_host(), 0)).unwrap()));
        let own = listeners.iter().map(|listener| listener.local_addr().unwrap().to_string());
        let wire = Self { state: Arc::default(), url: url_of(&Vec::from_iter(own).join(",")) };
        for (listener, address) in listeners.into_iter().zip(addresses.to_owned()) {
            let wire = wire.clone();
            std::thread::spawn(move || {
                for node in listener.incoming().flatten() {
                    let Ok(postgres) = TcpStream::connect(&address) else { continue };
                    for (from, to) in [(&node, &postgres), (&postgres, &node)] {
                        let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                        let wire = wire.clone();
                        std::thread::spawn(move || wire.carry(from, to));
                    }
                }
            });
        }
        wire
    }

    pub fn cut(&self) {
        self.state.0.lock().is_cut = true;
    }

    pub fn cut_next_append(&self, at: Cut) {
        self.state.0.lock().armed = Some((at, false));
    }

    /// Closes only that append's connection.
    pub fn drop_next_append(&self, at: Cut) {
        self.state.0.lock().armed = Some((at, true));
    }

    pub fn is_armed(&self) -> bool {
        self.state.0.lock().armed.is_some()
    }

    pub fn mend(&self) {
        *self.state.0.lock() = State::default();
        self.state.1.notify_all();
    }

    fn wait_until_whole(&self) {
        self.state.1.wait_while(&mut self.state.0.lock(), |state| state.is_cut);
    }

    fn carry(&self, mut from: TcpStream, mut to: TcpStream) {
        let (mut buffer, _) = (vec![0; 256 << 10], to.set_nodelay(true));
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            self.wait_until_whole();
            let mut bytes = &buffer[..length];
            let is_append =
                bytes.ends_with(SYNC) && bytes.windows(10).any(|at| at == b"WITH fence");
            let fault = self.state.0.lock().armed.take_if(|_| is_append);
            if let Some((at, drops)) = fault {
                match drops {
                    true => drop(from.shutdown(Shutdown::Both)),
                    false => self.cut(),
                }
                let early = match at {
                    Cut::BeforeStatement => 0,
                    Cut::BeforeCommit => length - SYNC.len(),
                    Cut::AfterCommit => length,
                };
                let _ = to.write_all(bytes.split_off(..early).unwrap());
                if drops {
                    break;
                }
                self.wait_until_whole();
            }
            if to.write_all(bytes).is_err() {
                break;
            }
        }
        self.wait_until_whole();
        let _ = to.shutdown(Shutdown::Write);
    }
}
