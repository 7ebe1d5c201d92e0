//! Answers a run's DNS queries. Each name gets an address of its own, by which it is known again
//! when the program connects.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use indexmap::IndexSet;
use parking_lot::Mutex;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use super::AllowedHost;

/// The lines that a run's processes find in `/etc/resolv.conf`. With them, every resolver asks over
/// loopback, and adds no search domain to a name.
pub const RESOLVER_HEADING: &str = "# Made by semel check";
pub const RESOLVER: &str = "nameserver 127.0.0.1";

pub const DNS_PORT: u16 = 53;

/// RFC 7526 has retired this network. Unlike those that are reserved for tests, it is not refused
/// by programs that guard against requests to private addresses.
const NETWORK: [u8; 3] = [192, 88, 99];

/// One for each address of that network. A further name is not found.
const MAX_NAMES: usize = 254;

const MAX_QUERY_BYTES: usize = 4096;

/// So that an answer fits into a small datagram.
const MAX_ANSWERS: usize = 8;

pub struct Names {
    allowed: Vec<AllowedHost>,
    /// The address of each ends in its position, from 1.
    given: Mutex<IndexSet<String>>,
}

impl Names {
    pub fn new(allowed: &[AllowedHost]) -> Self {
        Self { allowed: allowed.to_vec(), given: Mutex::default() }
    }

    /// The name to which this address was given.
    pub fn behind(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else { return None };
        let [network @ .., last] = address.octets();
        let position = usize::from(last).checked_sub(1).filter(|_| network == NETWORK)?;
        self.given.lock().get_index(position).cloned()
    }

    pub fn is_full(&self) -> bool {
        self.given.lock().len() == MAX_NAMES
    }

    /// The names that have been given an address.
    pub fn given(&self) -> Vec<String> {
        self.given.lock().iter().cloned().collect()
    }

    async fn addresses_of(&self, name: &str) -> Vec<IpAddr> {
        let is_this_machine = name == "localhost"
            || name.ends_with(".localhost")
            || rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(name.as_bytes());
        if let Some(allowed) = self.allowed.iter().find(|one| one.host == name).cloned() {
            return tokio::task::spawn_blocking(move || allowed.look_up())
                .await
                .unwrap_or_default();
        } else if is_this_machine {
            return vec![Ipv4Addr::LOCALHOST.into()];
        }
        let mut given = self.given.lock();
        if given.len() < MAX_NAMES {
            given.insert(name.to_owned());
        }
        let [a, b, c] = NETWORK;
        Vec::from_iter(given.get_index_of(name).map(|at| IpAddr::from([a, b, c, at as u8 + 1])))
    }

    async fn answer(&self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok()?;
        let question = query.questions.first()?;
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        reply.questions.push(question.clone());
        if !matches!(question.qtype, QTYPE::TYPE(TYPE::A | TYPE::AAAA)) {
            return reply.build_bytes_vec_compressed().ok();
        }
        let addresses = self.addresses_of(&question.qname.to_string().to_ascii_lowercase()).await;
        if addresses.is_empty() {
            *reply.rcode_mut() = RCODE::NameError;
        }
        let records = addresses.into_iter().filter_map(|address| match (address, question.qtype) {
            (IpAddr::V4(address), QTYPE::TYPE(TYPE::A)) => Some(RData::A(address.into())),
            (IpAddr::V6(address), QTYPE::TYPE(TYPE::AAAA)) => Some(RData::AAAA(address.into())),
            _ => None,
        });
        let record = |data| ResourceRecord::new(question.qname.clone(), CLASS::IN, 0, data);
        reply.answers.extend(records.take(MAX_ANSWERS).map(record));
        reply.build_bytes_vec_compressed().ok()
    }

    pub async fn serve_datagrams(self: Arc<Self>, socket: UdpSocket) {
        let mut query = [0; MAX_QUERY_BYTES];
        while let Ok((length, asker)) = socket.recv_from(&mut query).await {
            if let Some(reply) = self.answer(&query[..length]).await {
                let _ = socket.send_to(&reply, asker).await;
            }
        }
    }

    /// Over TCP, each message follows its length.
    pub async fn serve_stream(self: Arc<Self>, mut stream: TcpStream) -> Option<()> {
        loop {
            let mut query = vec![0; stream.read_u16().await.ok()?.into()];
            stream.read_exact(&mut query).await.ok()?;
            let reply = self.answer(&query).await?;
            let length = (reply.len() as u16).to_be_bytes();
            stream.write_all(&[&length, &reply[..]].concat()).await.ok()?;
        }
    }
}
