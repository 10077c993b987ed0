//! Lets ureq speak over a connection that the sandbox made, since a trial may have a network of its own.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    time::Duration,
};

use ureq::{
    Error,
    unversioned::transport::{
        Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
    },
};

/// A connector that hands ureq a socket that is connected already, whatever address it asks for.
#[derive(Debug)]
pub struct SocketConnector(pub TcpStream);

impl Connector for SocketConnector {
    type Out = SocketTransport;

    fn connect(
        &self,
        details: &ConnectionDetails,
        _chained: Option<()>,
    ) -> Result<Option<SocketTransport>, Error> {
        self.0.set_nodelay(true)?;
        let buffers = LazyBuffers::new(
            details.config.input_buffer_size(),
            details.config.output_buffer_size(),
        );
        let socket = self.0.try_clone()?;
        Ok(Some(SocketTransport { socket, buffers }))
    }
}

/// A plain TCP connection with the buffers that ureq reads and writes through.
#[derive(Debug)]
pub struct SocketTransport {
    socket: TcpStream,
    buffers: LazyBuffers,
}

impl Transport for SocketTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.socket.set_write_timeout(socket_timeout(timeout))?;
        self.socket
            .write_all(&self.buffers.output()[..amount])
            .map_err(|error| ureq_error(error, timeout))
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.socket.set_read_timeout(socket_timeout(timeout))?;
        loop {
            match self.socket.read(self.buffers.input_append_buf()) {
                Ok(amount) => {
                    self.buffers.input_appended(amount);
                    return Ok(amount > 0);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(ureq_error(error, timeout)),
            }
        }
    }

    /// Each connection serves one request, so ureq must not pool it.
    fn is_open(&mut self) -> bool {
        false
    }
}

fn socket_timeout(timeout: NextTimeout) -> Option<Duration> {
    timeout.not_zero().map(|time_left| *time_left)
}

/// Converts an I/O error, so that a socket's timeout is reported as the ureq timeout that set it.
fn ureq_error(error: io::Error, timeout: NextTimeout) -> Error {
    match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Error::Timeout(timeout.reason),
        _ => error.into(),
    }
}
