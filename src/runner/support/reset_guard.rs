//! Keeps ureq from taking a connection's reset for the end of a body that has no declared length.

use std::io;

use ureq::{
    Error,
    unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport},
};

#[derive(Debug)]
pub struct ResetGuard;

impl<T: Transport> Connector<T> for ResetGuard {
    type Out = GuardedTransport<T>;

    fn connect(
        &self,
        _: &ConnectionDetails,
        chained: Option<T>,
    ) -> Result<Option<Self::Out>, Error> {
        Ok(chained.map(GuardedTransport))
    }
}

#[derive(Debug)]
pub struct GuardedTransport<T>(T);

impl<T: Transport> Transport for GuardedTransport<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.0.transmit_output(amount, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.0.await_input(timeout).map_err(|error| match error {
            // ureq goes by the kind alone.
            Error::Io(cause) if cause.kind() == io::ErrorKind::ConnectionReset => {
                Error::Io(io::Error::other(cause))
            }
            other => other,
        })
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}
