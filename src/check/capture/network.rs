//! The network as one run's processes find it.
//!
//! Each address that they connect to gets a *door*: a port on loopback that stands for it. So a
//! connection's door tells where it was meant to go.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::spawn_local;

use super::connections;
use super::hosts::Treatment;
use super::names::{DNS_PORT, Names};
use super::sites::Sites;
use super::visits::{Destination, Visit};
use crate::check::proxy::{Listener, accept};

const MAX_DOORS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Transport {
    Stream,
    Datagram,
}

/// How a connection or a datagram goes on.
pub enum Way {
    Straight,
    /// To this door, which has the same family of address as the destination.
    Through(SocketAddr),
    Barred,
}

enum Door {
    DnsDatagrams(UdpSocket),
    DnsStreams(TcpListener),
    Web(TcpListener, Option<Destination>),
}

pub struct Network {
    pub sites: Arc<Sites>,
    pub names: Arc<Names>,
    doors: Mutex<HashMap<(SocketAddr, Transport), SocketAddr>>,
    /// To the thread that serves the doors. No more are sent than there are doors.
    new_doors: UnboundedSender<Door>,
}

impl Network {
    /// The doors stay open until the listener is dropped.
    pub fn start(sites: Sites) -> io::Result<(Self, Listener)> {
        let (sites, (new_doors, arriving)) = (Arc::new(sites), unbounded_channel());
        let names = Arc::new(Names::new(&sites.capture.allowed));
        let network =
            Self { sites: sites.clone(), names: names.clone(), doors: Mutex::default(), new_doors };
        Ok((network, Listener::spawn(|| Ok(serve_doors(arriving, sites, names)))?))
    }

    /// Opens a door for clients that say themselves where they want to go, as they do to a proxy.
    pub fn open_a_proxy(&self) -> io::Result<SocketAddr> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = socket.local_addr()?;
        self.new_doors.send(Door::Web(socket, None)).map_err(io::Error::other).map(|()| address)
    }

    /// `sends` says whether data is on its way. A UDP socket may be connected only to learn the
    /// machine's own address, as the C library's resolver does.
    pub fn way_to(&self, asked: SocketAddr, transport: impl Fn() -> Transport, sends: bool) -> Way {
        let (address, port) = (asked.ip().to_canonical(), asked.port());
        if (address.is_loopback() || address.is_unspecified()) && port != DNS_PORT {
            return Way::Straight;
        }
        let (sites, transport) = (&self.sites, transport());
        let is_known = self.doors.lock().contains_key(&(asked, transport));
        if !is_known && self.is_allowed((address, port).into()) {
            return Way::Straight;
        }
        let at_another_port = sites.capture.allowed.iter().find(|allowed| allowed.has(address));
        let host = self.names.behind(address).or(at_another_port.map(|one| one.host.clone()));
        let destination = Destination { host: host.unwrap_or_else(|| address.to_string()), port };
        match transport {
            _ if port == DNS_PORT => {}
            Transport::Stream => sites.note(&destination, Visit::Silent),
            Transport::Datagram => {
                if sends {
                    sites.note(&destination, Visit::Datagram);
                } else if port != 0 && at_another_port.is_none() {
                    sites.capture.hosts.note(&destination.host, Treatment::Barred);
                }
                return Way::Barred;
            }
        }
        self.door_to(asked, transport, destination).map_or(Way::Barred, Way::Through)
    }

    /// Whether a connection to this address reaches a real server, and not semel.
    pub fn is_left_alone(&self, asked: SocketAddr) -> bool {
        let (address, port) = (asked.ip().to_canonical(), asked.port());
        let is_a_door = self.doors.lock().values().any(|door| *door == asked);
        let is_local = address.is_loopback() || address.is_unspecified();
        port != DNS_PORT && !is_a_door && (is_local || self.is_allowed((address, port).into()))
    }

    /// Notes the host as reached, if it is.
    fn is_allowed(&self, destination: SocketAddr) -> bool {
        if destination.port() == DNS_PORT || self.names.behind(destination.ip()).is_some() {
            return false;
        }
        let capture = &self.sites.capture;
        let allowed = capture.allowed.iter().find(|allowed| allowed.covers(destination));
        allowed
            .map(|allowed| capture.hosts.note(&allowed.to_string(), Treatment::Allowed))
            .is_some()
    }

    fn door_to(
        &self,
        asked: SocketAddr,
        transport: Transport,
        to: Destination,
    ) -> Option<SocketAddr> {
        let mut doors = self.doors.lock();
        if let Some(door) = doors.get(&(asked, transport)) {
            return Some(*door);
        } else if doors.len() == MAX_DOORS {
            self.sites.visits.note_too_many();
            return None;
        }
        // A socket for IPv6 reaches IPv4's loopback too, where the machine has no other.
        let is_ipv6 = asked.ip().to_canonical().is_ipv6();
        let loopbacks =
            [is_ipv6.then_some(Ipv6Addr::LOCALHOST.into()), Some(Ipv4Addr::LOCALHOST.into())];
        let mut opened = loopbacks.into_iter().flatten().map(|on| Door::open(on, transport, &to));
        let (door, mut address) = opened.find_map(Result::ok)?;
        if let (IpAddr::V4(own), true) = (address.ip(), asked.is_ipv6()) {
            address.set_ip(own.to_ipv6_mapped().into());
        }
        self.new_doors.send(door).ok()?;
        doors.insert((asked, transport), address);
        Some(address)
    }
}

impl Door {
    fn open(on: IpAddr, transport: Transport, to: &Destination) -> io::Result<(Self, SocketAddr)> {
        if transport == Transport::Datagram {
            let socket = UdpSocket::bind((on, 0))?;
            return socket.local_addr().map(|address| (Self::DnsDatagrams(socket), address));
        }
        let socket = TcpListener::bind((on, 0))?;
        let address = socket.local_addr()?;
        Ok(match to.port {
            DNS_PORT => (Self::DnsStreams(socket), address),
            _ => (Self::Web(socket, Some(to.clone())), address),
        })
    }

    async fn serve(self, sites: Arc<Sites>, names: Arc<Names>) -> io::Result<()> {
        let in_tokio = |socket: TcpListener| {
            socket.set_nonblocking(true).and_then(|()| tokio::net::TcpListener::from_std(socket))
        };
        match self {
            Self::DnsDatagrams(socket) => {
                socket.set_nonblocking(true)?;
                names.serve_datagrams(tokio::net::UdpSocket::from_std(socket)?).await;
            }
            Self::DnsStreams(socket) => {
                accept(in_tokio(socket)?, |stream| names.clone().serve_stream(stream)).await;
            }
            Self::Web(socket, to) => {
                let serve = |stream| connections::serve(stream, to.clone(), sites.clone());
                accept(in_tokio(socket)?, serve).await;
            }
        }
        Ok(())
    }
}

async fn serve_doors(mut arriving: UnboundedReceiver<Door>, sites: Arc<Sites>, names: Arc<Names>) {
    while let Some(door) = arriving.recv().await {
        spawn_local(door.serve(sites.clone(), names.clone()));
    }
}
