// Data that could hold an invalid value, or be combined as the wrong type.
use rmpi::op;

#[derive(Clone, Copy)]
struct Flagged {
    value: f64,
    flag: bool,
}
rmpi::element!(Flagged { value, flag }); // E0277

#[derive(Clone, Copy)]
struct Hiding {
    value: f64,
    name: &'static str,
}
rmpi::element!(Hiding { value }); // pattern requires `..`

fn main() {
    rmpi::run(|world| {
        world.receive(&mut true, 0, 0)?; // E0277
        world.receive(&mut ['a'], 0, 0)?; // E0277
        world.all_reduce(&1i32, &mut 1f64, op::Sum)?; // E0271
        world.all_gather(&1u8, &mut [1u64])?; // E0271
        world.all_reduce_in_place(&mut 1f64, op::BitAnd)?; // E0277
        world.all_reduce_in_place(&mut 1f64, &op::ordered(|a: u8, b| a + b))?; // E0631
        world.send(&1, rmpi::Any, 0)?; // E0277
        let column = rmpi::Layout::strided(2, 1, 2)?;
        world.receive(&mut column.of(&[1, 2, 3])?, 0, 0)?; // E0277
        Ok(())
    });
}
