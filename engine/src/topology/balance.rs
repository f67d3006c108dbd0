//! `MPI_Dims_create`: factors a number of nodes as evenly as possible.

use crate::error::Result;

/// No 31-bit number has more prime factors.
const MOST_FACTORS: usize = 31;

/// Fills in the zeros of `dimensions`, in falling order.
pub fn balance(nodes: i32, dimensions: &mut [i32]) -> Result<()> {
    ensure!(nodes > 0, Arg, "a grid cannot have {nodes} nodes");
    let mut rest = nodes;
    for &length in dimensions.iter().filter(|&&length| length != 0) {
        ensure!(
            length > 0 && rest % length == 0,
            Dims,
            "a dimension of {length} does not fit {nodes} nodes"
        );
        rest /= length;
    }
    let free = dimensions.iter().filter(|&&length| length == 0).count();
    ensure!(free > 0 || rest == 1, Dims, "the dimensions do not multiply to {nodes} nodes");

    let small = (1..=rest.isqrt()).filter(|divisor| rest % divisor == 0);
    let mut divisors: Vec<_> = small.flat_map(|divisor| [divisor, rest / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search =
        Search { divisors, count: free.min(MOST_FACTORS), chosen: Vec::new(), best: Vec::new() };
    search.extend(rest);
    let mut factors = search.best.into_iter();
    for length in dimensions.iter_mut().filter(|length| **length == 0) {
        *length = factors.next().unwrap_or(1);
    }
    Ok(())
}

/// Finds the falling factors whose largest and smallest are closest. Of equals, that with the
/// greater small factors wins.
struct Search {
    divisors: Vec<i32>,
    count: usize,
    chosen: Vec<i32>,
    best: Vec<i32>,
}

fn spread(factors: &[i32]) -> Option<i32> {
    Some(factors.first()? - factors.last()?)
}

impl Search {
    fn extend(&mut self, rest: i32) {
        let left = (self.count - self.chosen.len()) as u32;
        let (ours, best) = (spread(&self.chosen), spread(&self.best));
        if best.is_some() && ours > best {
            return;
        }
        if left == 0 {
            if ours != best || self.chosen.iter().rev().gt(self.best.iter().rev()) {
                self.best.clone_from(&self.chosen);
            }
            return;
        }
        let largest = self.chosen.last().copied().unwrap_or(rest).min(rest);
        for index in 0..self.divisors.partition_point(|&divisor| divisor <= largest) {
            let factor = self.divisors[index];
            if rest % factor == 0 && factor.saturating_pow(left) >= rest {
                self.chosen.push(factor);
                self.extend(rest / factor);
                self.chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::balance;

    fn grid<const N: usize>(nodes: i32, mut dimensions: [i32; N]) -> Option<[i32; N]> {
        balance(nodes, &mut dimensions).ok().map(|()| dimensions)
    }

    #[test]
    fn grids_are_as_even_as_possible() {
        assert_eq!(grid(72, [0; 2]), Some([9, 8]));
        assert_eq!(grid(16, [0; 3]), Some([4, 2, 2]));
        assert_eq!(grid(360, [0; 3]), Some([10, 6, 6]));
        assert_eq!(grid(98_784, [0; 5]), Some([14, 14, 9, 8, 7]));
        assert_eq!(grid(6, [0, 3, 0]), Some([2, 3, 1]));
        assert_eq!(grid(i32::MAX, [0; 2]), Some([i32::MAX, 1]));
        assert_eq!(grid(1, []), Some([]));
        assert_eq!(grid(2_095_133_040, [0; 8]).map(|dimensions| dimensions[0]), Some(19));
        assert_eq!(grid(7, [0, 3]), None);
        assert_eq!(grid(12, [2, 3]), None);
    }
}
