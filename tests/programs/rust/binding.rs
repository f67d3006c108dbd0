//! A Rust program that calls MPI's C interface, as rsmpi does. `cli/tests/rust_sdk.rs` builds it with
//! binding.c. It passes each kind of argument whose size differs from that in a C program.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

type Handle = usize;
type Copy = extern "C" fn(Handle, i32, usize, usize, &mut usize, &mut i32) -> i32;
type Combine = extern "C" fn(&i32, &mut i32, &i32, &Handle);

unsafe extern "C" {
    safe static WORLD: Handle;
    safe static INT: Handle;
    safe static AINT: Handle;
    safe static MAX: Handle;
    safe static DUP_FN: usize;
    safe static AINT_SIZE: i32;
    safe static MULTIPLE: i32;
    safe static SERIALIZED: i32;
    fn strided(made: &mut Handle) -> i32;
    fn MPI_Init_thread(
        argc: *const i32,
        argv: *const c_void,
        required: i32,
        provided: &mut i32,
    ) -> i32;
    fn MPI_Finalize() -> i32;
    fn MPI_Comm_rank(comm: Handle, rank: &mut i32) -> i32;
    fn MPI_Comm_size(comm: Handle, size: &mut i32) -> i32;
    fn MPI_Comm_dup(comm: Handle, made: &mut Handle) -> i32;
    fn MPI_Type_get_extent(of: Handle, lb: &mut i64, extent: &mut i64) -> i32;
    fn MPI_Isend(
        from: *const i32,
        count: i32,
        of: Handle,
        to: i32,
        tag: i32,
        comm: Handle,
        request: &mut Handle,
    ) -> i32;
    fn MPI_Irecv(
        into: *mut i32,
        count: i32,
        of: Handle,
        from: i32,
        tag: i32,
        comm: Handle,
        request: &mut Handle,
    ) -> i32;
    fn MPI_Waitall(count: i32, requests: *mut Handle, statuses: *mut [i32; 8]) -> i32;
    fn MPI_Op_create(function: Combine, commutes: i32, op: &mut Handle) -> i32;
    fn MPI_Allreduce(
        from: *const c_void,
        into: *mut c_void,
        count: i32,
        of: Handle,
        op: Handle,
        comm: Handle,
    ) -> i32;
    fn MPI_Comm_create_keyval(copy: usize, delete: usize, keyval: &mut i32, state: usize) -> i32;
    fn MPI_Comm_set_attr(comm: Handle, keyval: i32, value: usize) -> i32;
    fn MPI_Comm_get_attr(comm: Handle, keyval: i32, value: *mut usize, flag: &mut i32) -> i32;
}

extern "C" fn add_state(
    _: Handle,
    _: i32,
    state: usize,
    value: usize,
    copy: &mut usize,
    flag: &mut i32,
) -> i32 {
    (*copy, *flag) = (value + state, 1);
    0
}

extern "C" fn add(left: &i32, right: &mut i32, count: &i32, datatype: &Handle) {
    assert_eq!((*count, *datatype), (1, INT));
    *right += left;
}

fn main() {
    // SAFETY: each call has the arguments that the standard asks for. An error ends the job.
    unsafe {
        let (mut rank, mut size, mut made) = (0, 0, 0);
        let mut level = 0;
        MPI_Init_thread(null(), null(), MULTIPLE, &mut level);
        assert_eq!(level, SERIALIZED);
        MPI_Comm_rank(WORLD, &mut rank);
        MPI_Comm_size(WORLD, &mut size);

        let (mut lb, mut extent) = (-1, -1);
        strided(&mut made);
        MPI_Type_get_extent(made, &mut lb, &mut extent);
        assert_eq!((lb, extent, AINT_SIZE), (0, 12, 8));

        let previous = (rank + size - 1) % size;
        let (sent, mut got, mut requests, mut statuses) =
            ([rank, -1, 7], [0; 2], [0, 0, 99], [[0; 8]; 2]);
        MPI_Irecv(got.as_mut_ptr(), 2, INT, previous, 5, WORLD, &mut requests[0]);
        MPI_Isend(sent.as_ptr(), 1, made, (rank + 1) % size, 5, WORLD, &mut requests[1]);
        MPI_Waitall(2, requests.as_mut_ptr(), statuses.as_mut_ptr());
        assert_eq!((got, requests[2], &statuses[0][..2]), ([previous, 7], 99, &[previous, 5][..]));
        MPI_Waitall(2, requests.as_mut_ptr(), null_mut());

        let (mut total, wide, mut widest) = (0, i64::from(rank) << 40, 0i64);
        MPI_Op_create(add, 1, &mut made);
        MPI_Allreduce((&raw const rank).cast(), (&raw mut total).cast(), 1, INT, made, WORLD);
        MPI_Allreduce((&raw const wide).cast(), (&raw mut widest).cast(), 1, AINT, MAX, WORLD);
        assert_eq!((total, widest >> 40), ((0..size).sum(), i64::from(size - 1)));

        for (copy, wanted) in [(add_state as Copy as usize, 42), (DUP_FN, 40)] {
            let (mut keyval, mut flag, mut value) = (0, 0, [0, 99]);
            MPI_Comm_create_keyval(copy, 0, &mut keyval, 2);
            MPI_Comm_set_attr(WORLD, keyval, 40);
            MPI_Comm_dup(WORLD, &mut made);
            MPI_Comm_get_attr(made, keyval, value.as_mut_ptr(), &mut flag);
            assert_eq!((flag, value), (1, [wanted, 99]));
        }
        MPI_Finalize();
        if rank == 0 {
            println!("ok");
        }
    }
}
