//! `rmpi-wasm playground`: a static site, which is served or written to a folder.

mod server;
mod site;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use site::Site;

#[derive(Args)]
pub struct PlaygroundOptions {
    /// Where to listen; port 0 takes a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7480")]
    listen: String,
    /// Write the site to this folder, for any static host, instead of serving it
    #[arg(long, value_name = "FOLDER", conflicts_with = "listen")]
    export: Option<PathBuf>,
    /// Add the exercises in this folder, one a subfolder; may be repeated
    #[arg(long, value_name = "FOLDER")]
    exercises: Vec<PathBuf>,
}

pub fn start(options: PlaygroundOptions) -> Result<u8> {
    let site = Site::find(options.exercises)?;
    match options.export {
        Some(folder) => site.export(&folder)?,
        None => server::serve(site, &options.listen)?,
    }
    Ok(0)
}
