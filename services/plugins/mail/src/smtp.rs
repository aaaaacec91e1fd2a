//! Hands one letter to an SMTP server. The connection and its TLS are ours, so the proxy and the trusted authorities
//! are the same as for IMAP.

use std::{
    io,
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use domain::{network::Network, phrase, text::shorten};
use lettre::{
    Message,
    transport::smtp::{
        self,
        authentication::{Credentials, Mechanism},
        client::{AsyncSmtpConnection, AsyncTokioStream},
        extension::ClientId,
    },
};
use netguard::Stream;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, ReadBuf},
    time::timeout,
};
use tokio_rustls::client::TlsStream;

use crate::{config::Server, connect, error::Error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const SEND_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_PLAIN_BYTES: u64 = 64 << 10;
const MECHANISMS: &[Mechanism] = &[Mechanism::Plain, Mechanism::Login];

pub(crate) enum Failure {
    NotSent(Error),
    /// The connection ended, or fell silent, when the server may have had the letter.
    Unconfirmed,
}

pub(crate) async fn send(server: &Server, network: &Network, message: &Message) -> Result<(), Failure> {
    let mut connection = log_in(server, network).await.map_err(Failure::NotSent)?;
    match timeout(SEND_TIMEOUT, connection.send(message.envelope(), &message.formatted())).await {
        Ok(Ok(_)) => close(connection).await,
        Ok(Err(error)) if error.status().is_some() || error.is_client() => {
            return Err(Failure::NotSent(explain(server, &error)));
        }
        _ => return Err(Failure::Unconfirmed),
    }
    Ok(())
}

pub(crate) async fn close(mut connection: AsyncSmtpConnection) {
    // The work is done, and the server notices a closed socket anyway.
    let _ = timeout(Duration::from_secs(1), connection.quit()).await;
}

pub(crate) async fn log_in(server: &Server, network: &Network) -> Result<AsyncSmtpConnection, Error> {
    let connecting = async {
        let stream = connect::secure(server, network, 587, |plain| start_tls(server, plain)).await?;
        let greeting: &[u8] = if server.starttls { b"220 ready\r\n" } else { b"" };
        let secured = Box::new(Secured { greeting, stream });
        let connection = AsyncSmtpConnection::connect_with_transport(secured, &ClientId::default()).await;
        let mut connection = connection.map_err(|error| explain(server, &error))?;
        // A relay that knows its clients by their addresses offers no login.
        if connection.server_info().get_auth_mechanism(MECHANISMS).is_some() {
            let credentials = Credentials::new(server.user.clone(), server.password.expose().into());
            connection.auth(MECHANISMS, &credentials).await.map_err(|error| match explain(server, &error) {
                Error::Refused(words) => Error::Setup(phrase!("mail-login-refused", host = server.host, words = words)),
                other => other,
            })?;
        }
        Ok(connection)
    };
    timeout(CONNECT_TIMEOUT, connecting).await?
}

fn explain(server: &Server, error: &smtp::Error) -> Error {
    let words = shorten(&server.password.scrub(&error.to_string()), 300);
    match error {
        _ if error.is_transient() => Error::Busy(words),
        _ if error.is_permanent() || error.is_client() => Error::Refused(words.into()),
        _ => Error::lost(),
    }
}

async fn start_tls(server: &Server, stream: Stream) -> Result<Stream, Error> {
    let mut plain = BufReader::new(stream.take(MAX_PLAIN_BYTES));
    for command in [String::new(), format!("EHLO {}\r\n", ClientId::default()), "STARTTLS\r\n".into()] {
        let output = plain.get_mut().get_mut();
        output.write_all(command.as_bytes()).await?;
        output.flush().await?;
        let mut line = String::new();
        while line.is_empty() || line.get(3..4) == Some("-") {
            line.clear();
            if plain.read_line(&mut line).await? == 0 {
                return Err(Error::lost());
            }
        }
        match line.as_bytes()[0] {
            b'2' => {}
            b'4' => return Err(Error::Busy(shorten(&line, 200))),
            _ if command.starts_with("STARTTLS") => return Err(connect::no_starttls(server)),
            _ => return Err(Error::Refused(shorten(&line, 200).into())),
        }
    }
    // Whatever else has come in the clear goes with the buffer.
    Ok(plain.into_inner().into_inner())
}

/// lettre begins by reading a greeting, and after STARTTLS the server sends no second one.
#[derive(Debug)]
struct Secured {
    greeting: &'static [u8],
    stream: TlsStream<Stream>,
}

impl AsyncRead for Secured {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.greeting.is_empty() {
            Pin::new(&mut self.stream).poll_read(context, buffer)
        } else {
            Pin::new(&mut self.greeting).poll_read(context, buffer)
        }
    }
}

impl AsyncWrite for Secured {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl AsyncTokioStream for Secured {
    /// Behind a proxy it is unknown.
    fn peer_addr(&self) -> io::Result<SocketAddr> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
