//! Takes the port and the store, and serves.

use std::net::SocketAddr;

use anyhow::anyhow;
use axum::serve::ListenerExt;
use pocketflow::{IntoDurable, Node, Store};
use pocketflow_examples::terminal;
use tokio::net::TcpListener;

use crate::cli::Args;
use crate::desk::Desk;
use crate::routes;
use crate::task::Task;

pub struct Server {
    pub address: SocketAddr,
    pub desk: Desk,
    listener: TcpListener,
    trace: bool,
    model_calls: u16,
}

impl Server {
    pub async fn open(flow: impl Node<Task> + 'static, args: &Args) -> anyhow::Result<Self> {
        let wanted = SocketAddr::new(args.bind, args.port);
        let listener = TcpListener::bind(wanted)
            .await
            .map_err(|error| anyhow!("cannot listen on {wanted}: {error}"))?;
        let store = Store::open(&args.db)?;
        let runs = flow.durable(store, "reviews");
        Ok(Self {
            address: listener.local_addr()?,
            desk: Desk { runs },
            trace: args.options.trace,
            listener,
            model_calls: args.model_calls,
        })
    }

    pub fn announce(&self) -> anyhow::Result<()> {
        if !self.address.ip().is_loopback() {
            terminal::note("there is no login: whoever can reach this address can approve drafts");
        }
        terminal::print(&format!("listening on http://{}\n", self.address))
    }

    /// Serves until the process ends. All that was acknowledged is saved, so any ending will do.
    pub async fn serve(self) -> anyhow::Result<()> {
        // Otherwise the kernel holds tokens back, to send several at once.
        let listener = self.listener.tap_io(|tcp| drop(tcp.set_nodelay(true)));
        tokio::select! {
            worked = self.desk.clone().work(self.model_calls, self.trace) => Ok(worked?),
            served = axum::serve(listener, routes::router(self.desk)) => Ok(served?),
        }
    }
}
