//! The threads of a rank share its descriptors, though each has a store of its own. So every call on
//! a descriptor first moves the rank's WASI state into the caller's store.

use std::ops::{Deref, DerefMut};

use tokio::sync::OwnedMutexGuard;
use wasmtime::{Caller, Linker, Result};
use wasmtime_wasi::p1::wasi_snapshot_preview1 as wasi;

use super::{Rank, WASI, Wasi, split};
use crate::native::threads;

/// A caller whose store has the rank's descriptors, until this is dropped.
pub struct WithFiles<'a, 'b> {
    caller: &'a mut Caller<'b, Rank>,
    /// The place that they were taken from, which holds the thread's own state meanwhile.
    lender: Option<OwnedMutexGuard<Wasi>>,
}

pub async fn with_files<'a, 'b>(caller: &'a mut Caller<'b, Rank>) -> Result<WithFiles<'a, 'b>> {
    let Some(thread) = caller.data().thread.clone() else {
        return Ok(WithFiles { caller, lender: None });
    };
    threads::notice_refusal(&mut *caller);
    let mut borrower = WithFiles { caller, lender: Some(thread.borrow_files().await?) };
    borrower.exchange();
    Ok(borrower)
}

impl WithFiles<'_, '_> {
    fn exchange(&mut self) {
        if let Some(lender) = &mut self.lender {
            std::mem::swap(&mut **lender, &mut self.caller.data_mut().wasi);
        }
    }
}

impl Drop for WithFiles<'_, '_> {
    fn drop(&mut self) {
        self.exchange();
    }
}

impl<'b> Deref for WithFiles<'_, 'b> {
    type Target = Caller<'b, Rank>;

    fn deref(&self) -> &Self::Target {
        self.caller
    }
}

impl DerefMut for WithFiles<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.caller
    }
}

/// Binds again those of wasmtime's calls on descriptors that we leave as they are.
pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    macro_rules! bind {
        ($($function:ident($($arg:ident: $type:ty),*) $(.$wait:tt)?;)*) => {$(
            linker.func_wrap_async(WASI, stringify!($function), |mut caller, ($($arg,)*): ($($type,)*)| {
                Box::new(async move {
                    let mut caller = with_files(&mut caller).await?;
                    let (mut memory, rank) = split(&mut caller)?;
                    wasi::$function(&mut rank.wasi.context, &mut memory, $($arg),*)$(.$wait)?
                })
            })?;
        )*};
    }
    bind! {
        fd_advise(fd: i32, offset: i64, len: i64, advice: i32).await;
        fd_allocate(fd: i32, offset: i64, len: i64);
        fd_datasync(fd: i32).await;
        fd_fdstat_get(fd: i32, into: i32).await;
        fd_fdstat_set_flags(fd: i32, flags: i32);
        fd_fdstat_set_rights(fd: i32, rights: i64, passed_on: i64);
        fd_filestat_get(fd: i32, into: i32).await;
        fd_filestat_set_size(fd: i32, size: i64).await;
        fd_filestat_set_times(fd: i32, read: i64, written: i64, which: i32).await;
        fd_prestat_get(fd: i32, into: i32);
        fd_prestat_dir_name(fd: i32, into: i32, len: i32);
        fd_readdir(fd: i32, into: i32, len: i32, cookie: i64, used: i32).await;
        fd_seek(fd: i32, offset: i64, whence: i32, position: i32).await;
        fd_tell(fd: i32, position: i32);
    }
    Ok(())
}
