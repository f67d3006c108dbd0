//! Computes pi as the integral of 4 / (1 + x^2) from 0 to 1. The ranks take the intervals in turn.

use rmpi::op::Sum;

const INTERVALS: usize = 10_000_000;

fn main() {
    rmpi::run(|world| {
        let width = 1.0 / INTERVALS as f64;
        let middles =
            (world.rank()..INTERVALS).step_by(world.size()).map(|i| (i as f64 + 0.5) * width);
        let area: f64 = middles.map(|x| width * 4.0 / (1.0 + x * x)).sum();

        let mut pi = 0.0;
        world.reduce(&area, &mut pi, Sum, 0)?;
        if world.rank() == 0 {
            println!("pi is about {pi:.10}");
        }
        Ok(())
    });
}
