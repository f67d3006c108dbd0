//! Spawning, ports and names.

use std::time::Duration;

use rmpi::{ErrorKind, Port, Program, Result, Universe};
use rmpi_programs::fails;

const CHILDREN: usize = 2;

fn child(universe: &Universe, parent: rmpi::Intercomm) -> Result {
    assert_eq!(Vec::from_iter(std::env::args().skip(1)), ["a b", ""]);
    assert!(universe.parent()?.is_none());
    parent.disconnect()?;
    let link = universe.world().connect(1, &universe.lookup("parents")?, None)?;
    link.send(&link.rank(), 0, 0)?;
    link.disconnect()
}

fn parent(universe: &Universe, command: &str) -> Result {
    let (world, mut port) = (universe.world(), Port::default());
    fails(universe.lookup("nobody"), ErrorKind::Name);
    fails(world.connect(0, &Port::named("nonsense"), None), ErrorKind::Port);
    fails(
        world.spawn(0, &[Program { command: "other", arguments: &[], ranks: 1 }]),
        ErrorKind::Spawn,
    );
    if world.rank() == 0 {
        port = universe.open_port()?;
        universe.publish("parents", &port)?;
    }
    fails(world.accept(0, &port, Some(Duration::from_millis(10))), ErrorKind::Port);

    let children =
        world.spawn(0, &[Program { command, arguments: &["a b", ""], ranks: CHILDREN }])?;
    assert_eq!(children.remote_size(), CHILDREN);
    children.disconnect()?;
    let link = world.accept(0, &port, None)?;
    if world.rank() == 0 {
        for rank in 0..CHILDREN {
            assert_eq!(link.receive_value::<usize>(rank, 0)?.0, rank);
        }
        universe.unpublish("parents", &port)?;
        universe.close_port(&port)?;
        println!("ok");
    }
    link.disconnect()
}

fn main() -> Result {
    let universe = rmpi::init()?;
    match universe.parent()? {
        Some(link) => child(&universe, link),
        None => parent(&universe, &std::env::args().next().unwrap()),
    }
}
