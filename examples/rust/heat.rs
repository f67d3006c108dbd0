//! Heat spreads into a square plate from its top edge. Each rank owns a tile of the plate, with a
//! border one cell wide that it fills from its four neighbours before each step.

use rmpi::Layout;
use rmpi::op::Sum;

const SIDE: usize = 240;
const STEPS: usize = 500;
const TAG: rmpi::Tag = 0;

fn main() {
    rmpi::run(|world| {
        let grid = world.grid([false, false])?;
        let (tiles, place) = (grid.dimensions(), grid.coordinates());
        let [height, width] =
            [0, 1].map(|d| SIDE * (place[d] + 1) / tiles[d] - SIDE * place[d] / tiles[d]);
        let at = |y: usize, x: usize| y * (width + 2) + x;

        let mut now = vec![0.0; at(height + 2, 0)];
        if place[0] == 0 {
            now[1..=width].fill(100.0);
        }
        let mut next = now.clone();

        let (row, column) = (Layout::strided(width, 1, 1)?, Layout::strided(height, 1, width + 2)?);
        let ((up, down), (left, right)) = (grid.shift(0, 1)?, grid.shift(1, 1)?);
        for _ in 0..STEPS {
            grid.exchange_within(&mut now, &row, (at(height, 1), down), (at(0, 1), up), TAG)?;
            grid.exchange_within(&mut now, &row, (at(1, 1), up), (at(height + 1, 1), down), TAG)?;
            grid.exchange_within(&mut now, &column, (at(1, width), right), (at(1, 0), left), TAG)?;
            grid.exchange_within(
                &mut now,
                &column,
                (at(1, 1), left),
                (at(1, width + 1), right),
                TAG,
            )?;
            for y in 1..=height {
                for x in 1..=width {
                    let around = now[at(y - 1, x)]
                        + now[at(y + 1, x)]
                        + now[at(y, x - 1)]
                        + now[at(y, x + 1)];
                    next[at(y, x)] = around / 4.0;
                }
            }
            std::mem::swap(&mut now, &mut next);
        }

        let mut heat: f64 = (1..=height).flat_map(|y| &now[at(y, 1)..=at(y, width)]).sum();
        grid.reduce_in_place(&mut heat, Sum, 0)?;
        if grid.rank() == 0 {
            println!(
                "The mean temperature after {STEPS} steps is {:.6}",
                heat / (SIDE * SIDE) as f64
            );
        }
        Ok(())
    });
}
