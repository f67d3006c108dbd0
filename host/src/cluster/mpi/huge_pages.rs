//! Room on huge pages, from which long frames are sent.
//!
//! An MPI pins the pages of a long message, to copy it between processes or to hand it to a network
//! card. For ordinary pages that takes longer than copying the frame to here does.

use std::ops::Range;

use memmap2::MmapMut;
use rmpi_wire::FRAME_LIMIT;

const HUGE_PAGE: usize = 2 << 20;
/// A shorter frame gains too little for a page of its own. It also bounds how many are on their way.
const LENGTHS: Range<usize> = 256 << 10..2 * FRAME_LIMIT;
const _: () = assert!(LENGTHS.end <= HUGE_PAGE);

/// A mapping of twice the size, which thus has an aligned page somewhere.
pub struct HugePage(MmapMut);

impl HugePage {
    fn new() -> Option<Self> {
        let mapping = MmapMut::map_anon(2 * HUGE_PAGE).ok()?;
        #[cfg(target_os = "linux")]
        mapping.advise(memmap2::Advice::HugePage).ok()?;
        Some(Self(mapping))
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        let start = self.0.as_ptr().align_offset(HUGE_PAGE);
        &mut self.0[start..start + HUGE_PAGE]
    }
}

/// The pages that no transfer uses.
#[derive(Default)]
pub struct HugePages(Vec<HugePage>);

impl HugePages {
    /// A page that starts with a copy of the frame, if that pays and the system has one.
    pub fn hold(&mut self, frame: &[u8]) -> Option<HugePage> {
        let is_worthwhile = cfg!(target_os = "linux") && LENGTHS.contains(&frame.len());
        let mut page = is_worthwhile.then(|| self.0.pop().or_else(HugePage::new))??;
        page.bytes()[..frame.len()].copy_from_slice(frame);
        Some(page)
    }

    pub fn put(&mut self, page: Option<HugePage>) {
        self.0.extend(page);
    }
}
