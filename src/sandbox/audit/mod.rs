use super::{Sandbox, cell::Cell, jail::Jail, program::Program};
use crate::{
    evidence::{Denial, Fault},
    policy::Policy,
};
use std::{io, net::TcpStream, os::fd::OwnedFd, sync::Arc, time::Duration};
pub struct Audit;
impl Audit {
    pub fn new(_: &Sandbox, _: &Cell, _: &Policy) -> Self {
        Self
    }
    pub fn denied(&self) -> Vec<Denial> {
        Vec::new()
    }
    pub fn opened(&self) -> Option<Vec<String>> {
        None
    }
    pub fn writes(&self) -> Option<u64> {
        Some(0)
    }
    pub fn wore_jail(&self) -> bool {
        false
    }
    pub fn inherit(&self, _: &Self) {}
    pub fn answer(&self, _: &Jail) -> Result<Duration, Fault> {
        Ok(Duration::ZERO)
    }
    pub fn begin(&self, _: &Jail, _: &Cell, _: &Program) -> io::Result<Vec<Arc<OwnedFd>>> {
        Ok(Vec::new())
    }
    pub fn connect(&self, _: &Jail, port: u16) -> io::Result<TcpStream> {
        TcpStream::connect(("127.0.0.1", port))
    }
}
