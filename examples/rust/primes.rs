//! Counts primes. Each rank draws its next block of numbers from a counter in rank 0's window, so
//! no rank has to hand out the work.

use rmpi::Lock;
use rmpi::op::Sum;

const LIMIT: u32 = 200_000;
const BLOCK: u32 = 1000;
const NEXT: (usize, usize) = (0, 0);
const FOUND: (usize, usize) = (0, 1);

fn is_prime(n: u32) -> bool {
    n > 1 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

fn main() {
    rmpi::run(|world| {
        let mut window = world.window(&[0, 0])?;
        let mut found = 0;
        loop {
            let first =
                window.lock(Lock::Shared, 0, |epoch| epoch.fetch_and_update(BLOCK, NEXT, Sum))?;
            if first >= LIMIT {
                break;
            }
            found += (first..first + BLOCK).filter(|&n| is_prime(n)).count() as u32;
        }

        window.fence(|epoch| epoch.accumulate(&found, FOUND, Sum))?;
        if world.rank() == 0 {
            println!("There are {} primes below {LIMIT}", window.local()?[1]);
        }
        Ok(())
    });
}
