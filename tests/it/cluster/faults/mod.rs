//! Three nodes under a mixed load, while seeded faults strike them and PostgreSQL. What the clients
//! heard is judged afterwards.
//!
//! It has each kind of fault once. `CLUSTER_FAULTS` sets how many there are, and `CLUSTER_SEED` the
//! seed, which fixes the faults and their order, but not what is in flight at each.

mod judge;
mod load;

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use self::load::Load;
use super::*;

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillLeader,
    KillLeaderAndDeleteItsFile,
    KillAnyAndDeleteItsFile,
    StopLeader,
    FreezeLeader,
    CutLeader(Cut),
    DropAnswer,
    CutFollower,
    SkewClocks,
    PromoteStandby,
}

const FAULTS: [Fault; 12] = [
    Fault::KillLeader,
    Fault::KillLeaderAndDeleteItsFile,
    Fault::KillAnyAndDeleteItsFile,
    Fault::StopLeader,
    Fault::FreezeLeader,
    Fault::CutLeader(Cut::BeforeStatement),
    Fault::CutLeader(Cut::BeforeCommit),
    Fault::CutLeader(Cut::AfterCommit),
    Fault::DropAnswer,
    Fault::CutFollower,
    Fault::SkewClocks,
    Fault::PromoteStandby,
];

struct World {
    random: Rng,
    cluster: Cluster,
    nodes: [Node; 3],
    wires: [Wire; 3],
    primary: Postgres,
    standby: Postgres,
}

impl World {
    fn new(primary: Postgres, seed: u64) -> Self {
        primary.set("synchronous_standby_names", "*");
        let standby = primary.standby_at(postgres::own_host());
        let cluster = Cluster::at(&primary.url());
        let wires = [(); 3].map(|()| Wire::to(&[primary.address(), standby.address()]));
        let nodes = wires.each_ref().map(|wire| cluster.start(Seat::new(), &wire.url).once_ready());
        Self { random: Rng::with_seed(seed), cluster, nodes, wires, primary, standby }
    }

    /// Waits for one node to lead, other than this one.
    fn leader_besides(&self, old: Option<usize>) -> usize {
        eventually(|| {
            match Vec::from_iter((0..3).filter(|&n| Some(n) != old && self.nodes[n].leads()))[..] {
                [only] => Some(only),
                _ => None,
            }
        })
    }

    fn restart(&mut self, n: usize, signal: Signal, keeps_file: bool) {
        let Node { seat, org } = self.nodes[n].clone();
        org.server.end(signal);
        judge::assert_no_alarm_in(&org.server.log());
        if !keeps_file {
            seat.delete_files();
        }
        self.nodes[n] = self.cluster.start(Arc::clone(&seat), &self.wires[n].url);
    }

    fn strike(&mut self, fault: Fault, load: &Load) {
        let (leader, any, coin) =
            (self.leader_besides(None), self.random.usize(..3), self.random.bool());
        let a_while = Duration::from_millis(self.random.u64(..800));
        match fault {
            Fault::KillLeader => self.restart(leader, Signal::KILL, true),
            Fault::KillLeaderAndDeleteItsFile => self.restart(leader, Signal::KILL, false),
            Fault::KillAnyAndDeleteItsFile => self.restart(any, Signal::KILL, false),
            Fault::StopLeader => self.restart(leader, Signal::TERM, true),
            Fault::FreezeLeader => {
                self.nodes[leader].org.server.signal(Signal::STOP);
                self.leader_besides(Some(leader));
                load.wait_for_progress();
                self.nodes[leader].org.server.signal(Signal::CONT);
            }
            Fault::CutLeader(at) => {
                self.wires[leader].cut_next_append(at);
                self.leader_besides(Some(leader));
                load.wait_for_progress();
                sleep(a_while);
                self.wires[leader].mend();
            }
            Fault::DropAnswer => {
                self.wires.iter().for_each(|wire| wire.drop_next_append(Cut::AfterCommit));
                eventually(|| self.wires.iter().find(|wire| !wire.is_armed()));
                self.wires.iter().for_each(Wire::mend);
            }
            Fault::CutFollower => {
                let wire = &self.wires[(leader + 1 + usize::from(coin)) % 3];
                wire.cut();
                sleep(a_while * 6);
                wire.mend();
            }
            Fault::SkewClocks => {
                for node in &self.nodes {
                    let skew = jiff::SignedDuration::from_secs(self.random.i64(-600..600));
                    node.seat.machine.set_clock(&(jiff::Timestamp::now() + skew).to_string());
                }
            }
            Fault::PromoteStandby => {
                // The primary may first commit what its standby lacks, as an impatient operator makes it.
                if coin {
                    self.standby.crash();
                    for _ in 0..5 {
                        self.primary.cancel_waits();
                    }
                }
                self.primary.crash();
                if coin {
                    self.standby.resume();
                }
                self.standby.promote();
                let standby = self.standby.standby_at(self.primary.host.clone());
                self.primary = std::mem::replace(&mut self.standby, standby);
                assert_eq!(self.primary.sql("SHOW synchronous_standby_names"), "*");
            }
        }
        load.wait_for_progress();
    }
}

#[test]
fn no_answered_write_is_lost_or_done_twice_whatever_fails() {
    let Some(primary) = Postgres::start() else { return };
    let setting = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let count = setting("CLUSTER_FAULTS").map_or(FAULTS.len(), |count| count as usize);
    let mut world = World::new(primary, setting("CLUSTER_SEED").unwrap_or(32));
    let load = Load::start(&world.nodes, world.random.fork());
    let mut to_come = Vec::new();
    for n in 1..=count {
        if to_come.is_empty() {
            to_come.extend(FAULTS);
            world.random.shuffle(&mut to_come);
        }
        let fault = to_come.pop().unwrap();
        println!("fault {n}: {fault:?}");
        world.strike(fault, &load);
    }
    let history = load.finish();
    for node in &world.nodes {
        node.org.wait_for_readiness(200);
        judge::assert_no_alarm_in(&node.org.server.log());
    }
    judge::judge(&history, &world.nodes[0].org);
    assert_files_agree(&world.nodes.each_ref().map(|node| &*node.seat.db));
}
