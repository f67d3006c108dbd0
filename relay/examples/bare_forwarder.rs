//! The baseline for the relay's benchmark: a ping-pong of two plain WebSocket clients through a
//! minimal forwarder.
//!
//! It takes the benchmark's arguments, `ping-pong BYTES`, times as `bench/harness.h` does, and prints
//! the seconds of a round trip. It has the relay's libraries and settings, and none of its checks.

use std::error::Error;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Instant;
use std::{env, thread};

use bytes::Bytes;
use futures_util::StreamExt;
use rmpi_relay::websocket_config;
use tokio_tungstenite::accept_async_with_config;
use tokio_tungstenite::tungstenite::client::client_with_config;
use tokio_tungstenite::tungstenite::{Message, WebSocket};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// In pieces, a long message is sent, forwarded and received all at once, which is faster.
const PIECE: usize = 256 << 10;

const WARM_UP_SECONDS: f64 = 1.0;
const BATCH_SECONDS: f64 = 0.05;
const BATCHES: usize = 5;

#[tokio::main(flavor = "current_thread")]
async fn forward(listener: TcpListener) -> Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let accept = async || -> Result<_> {
        let (tcp, _) = listener.accept().await?;
        tcp.set_nodelay(true)?;
        Ok(accept_async_with_config(tcp, Some(websocket_config())).await?.split())
    };
    let ((to_a, from_a), (to_b, from_b)) = (accept().await?, accept().await?);
    let (there, back) = (tokio::spawn(from_a.forward(to_b)), tokio::spawn(from_b.forward(to_a)));
    Ok(there.await?.and(back.await?)?)
}

struct Client {
    socket: WebSocket<TcpStream>,
    pieces: Vec<Bytes>,
}

impl Client {
    fn connect(address: SocketAddr, bytes: usize) -> Result<Self> {
        let tcp = TcpStream::connect(address)?;
        tcp.set_nodelay(true)?;
        let (socket, _) =
            client_with_config(format!("ws://{address}"), tcp, Some(websocket_config()))?;
        let data: Vec<_> = (0..bytes).map(|at| (at % 251) as u8).collect();
        Ok(Self { socket, pieces: data.chunks(PIECE).map(Bytes::copy_from_slice).collect() })
    }

    fn send(&mut self) -> Result<()> {
        for piece in &self.pieces {
            self.socket.write(Message::Binary(piece.clone()))?;
        }
        Ok(self.socket.flush()?)
    }

    fn receive(&mut self) -> Result<()> {
        for piece in &self.pieces {
            let got = self.socket.read()?.into_data();
            if (got.len(), got.last()) != (piece.len(), piece.last()) {
                return Err("got wrong data".into());
            }
        }
        Ok(())
    }

    fn time(&mut self, rounds: u32) -> Result<f64> {
        let began = Instant::now();
        (0..rounds).try_for_each(|_| self.send().and_then(|()| self.receive()))?;
        Ok(began.elapsed().as_secs_f64())
    }
}

fn main() -> Result<()> {
    let bytes = env::args().nth(2).ok_or("usage: bare_forwarder ping-pong BYTES")?.parse()?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(|| forward(listener));
    let (mut ping, mut pong) = (Client::connect(address, bytes)?, Client::connect(address, bytes)?);
    thread::spawn(move || while pong.receive().and_then(|()| pong.send()).is_ok() {});

    let (mut rounds, mut spent) = (4, 0.0);
    while spent < WARM_UP_SECONDS {
        let seconds = ping.time(rounds)?;
        spent += seconds;
        if seconds < BATCH_SECONDS {
            rounds *= 2;
        }
    }
    let mut batches = (0..BATCHES).map(|_| ping.time(rounds)).collect::<Result<Vec<_>>>()?;
    batches.sort_by(f64::total_cmp);
    println!("{:.3e} ok", batches[BATCHES / 2] / f64::from(rounds));
    Ok(())
}
