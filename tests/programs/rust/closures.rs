//! Makes C functions of closures through `libffi`, as rsmpi does for a user's operation.

use std::ffi::c_void;

use libffi::middle::{Cif, Closure, Type};

type UserFunction = unsafe extern "C" fn(*const i32, *mut i32, *const i32, *const i32);

/// Adds the first argument times the closure's factor to the second, and then the other two.
unsafe extern "C" fn callback(
    cif: &libffi::low::ffi_cif,
    _: &mut c_void,
    args: *const *const c_void,
    factor: &i32,
) {
    assert_eq!(cif.nargs, 4);
    // SAFETY: each is the address of a pointer to an `i32`.
    unsafe {
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| *(*args.add(at)).cast::<*mut i32>());
        *b += *a * factor + *c - *d;
    }
}

fn main() {
    let factors = Vec::from_iter(0..256);
    // The second round needs the first one's functions back.
    for _ in 0..2 {
        let cif = || Cif::new(vec![Type::pointer(); 4], Type::void());
        let closures = Vec::from_iter(factors.iter().map(|it| Closure::new(cif(), callback, it)));
        for (closure, factor) in closures.iter().zip(&factors) {
            let mut sum = 1;
            // SAFETY: it has that signature.
            unsafe { closure.instantiate_code_ptr::<UserFunction>()(&2, &mut sum, &30, &20) };
            assert_eq!(sum, 11 + 2 * factor);
        }
    }
    println!("ok");
}
