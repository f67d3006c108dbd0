//! The interface `sanitizer`.

use super::environment::MESSAGE_LIMIT;
use crate::debug::{Misuse, RawFinding, Site};
use crate::guest::{Address, List};
use crate::wit::{Buffer, MemoryUse, Sanitizer};
use crate::{Engine, Stop};

impl Sanitizer for Engine {
    fn enable(&mut self, shadow: Address) -> Result<(), Stop> {
        self.observer.enable_sanitizer(shadow);
        Ok(())
    }

    fn add_globals(&mut self, first: Address, count: u32) -> Result<(), Stop> {
        self.observer.add_globals(first, count);
        Ok(())
    }

    fn examine(
        &mut self,
        start: Address,
        size: u32,
        what: MemoryUse,
        site: u32,
    ) -> Result<(), Stop> {
        self.observer.examine(start.offset()..start.offset() + u64::from(size), what, Site(site));
        self.observer.stop_if_failed()
    }

    fn examine_buffer(&mut self, data: Buffer, what: MemoryUse) -> Result<(), Stop> {
        if let Ok(buffer) = self.buffer(data) {
            self.observer.examine_buffer(&buffer, what);
        }
        self.observer.stop_if_failed()
    }

    fn report_undefined(
        &mut self,
        message: List<u8>,
        is_fatal: bool,
        site: u32,
    ) -> Result<(), Stop> {
        let finding = RawFinding {
            kind: Misuse::Undefined,
            message: self
                .rank
                .read_text(message, MESSAGE_LIMIT)
                .unwrap_or_else(|error| error.to_string()),
            participants: vec![self.observer.participant("did so", Site(site))],
        };
        if is_fatal || self.observer.checks {
            return Err(Stop::Misuse(Box::new(finding)));
        }
        self.observer.warn_once(finding);
        Ok(())
    }

    fn report_leak(&mut self, site: u32, blocks: u32, bytes: u32) -> Result<(), Stop> {
        let did = match blocks {
            1 => format!("allocated {bytes} bytes"),
            _ => format!("allocated {bytes} bytes in {blocks} blocks"),
        };
        self.observer.warn_once(RawFinding {
            kind: Misuse::Leak,
            message: "memory is never freed; free or delete it after its last use".into(),
            participants: vec![self.observer.participant(did, Site(site))],
        });
        Ok(())
    }
}
