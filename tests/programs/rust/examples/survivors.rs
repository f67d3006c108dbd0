//! A rank fails, and the others recover.

use rmpi::{Any, ErrorKind};
use rmpi_programs::fails;

fn main() {
    rmpi::run(|world| {
        if world.rank() == 0 {
            std::process::abort();
        }
        fails(world.barrier(), ErrorKind::ProcessFailed);
        rmpi::scope(|scope| {
            let into = Box::leak(Box::new(0));
            fails(
                world.start_receive(scope, into, Any, 0)?.wait(),
                ErrorKind::PossibleSourceFailed,
            );
            Ok(())
        })?;
        let mut flag = if world.rank() == 1 { 6 } else { 3 };
        fails(world.agree(&mut flag), ErrorKind::ProcessFailed);
        assert_eq!(
            (flag, world.failed()?.size(), world.acknowledge_failed(usize::MAX)?),
            (2, 1, 1)
        );
        rmpi::scope(|scope| world.start_agree(scope, &mut flag).map(drop))?;

        world.revoke()?;
        assert!(world.is_revoked()?);
        fails(world.barrier(), ErrorKind::Revoked);
        let team = world.shrink()?;
        let is_first = team.rank() == 0;
        let both = team.split(is_first.into(), 0)?.bridge(0, &team, is_first.into(), 0)?;
        let mut flag = if is_first { 5 } else { 6 };
        both.shrink()?.agree(&mut flag)?;
        assert_eq!(flag, if is_first { 6 } else { 5 });
        if team.rank() == 0 && team.size() == world.size() - 1 {
            println!("ok");
        }
        Ok(())
    });
}
