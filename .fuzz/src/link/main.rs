//! No frame on a link makes a node panic or hang.
//!
//! Two nodes run a short program, so that there are receives, windows and locks for frames to name.
//! The input says when each takes a step, how the frames between them are damaged, which others
//! are slipped in, and when connections fail.

#![no_main]

mod node;
mod platform;
mod program;

use arbitrary::{Result, Unstructured};

use node::{Job, Way};

/// More steps than the program needs between sound nodes.
const LAST_STEPS: u32 = 150;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut job, mut choices) = (Job::new(), Unstructured::new(input));
    let mut is_sound = true;
    while !choices.is_empty()
        && let Ok(did_harm) = act(&mut job, &mut choices)
    {
        is_sound &= !did_harm;
    }
    let has_succeeded = (0..LAST_STEPS).any(|_| job.step_all());
    assert!(has_succeeded || !is_sound, "the program fails or hangs, though no frame was touched");
});

/// Returns whether a frame was damaged or slipped in.
fn act(job: &mut Job, choices: &mut Unstructured) -> Result<bool> {
    let choice: u8 = choices.arbitrary()?;
    let (index, way) =
        (usize::from(choice & 1), [Way::Relay, Way::Link][usize::from(choice >> 1 & 1)]);
    let bytes = |choices: &mut Unstructured| -> Result<Vec<u8>> {
        let length = choices.int_in_range(0..=96)?;
        choices.bytes(length).map(Vec::from)
    };
    match choice >> 2 {
        0..16 => job.step(index),
        16..32 => (16..=choice >> 2).for_each(|_| _ = job.step_all()),
        32..36 => job.tick(index),
        36 => job.fail(index, way),
        harm => {
            let (at, new) = (choices.arbitrary::<u8>()?.into(), bytes(choices)?);
            match harm {
                37..41 => job.inbox(index, way).push_front(new),
                41..49 => job.slip_in_packet(index, way, at == 0, &new),
                _ => {
                    let inbox = job.inbox(index, way);
                    let Some(mut frame) = inbox.pop_front() else { return Ok(false) };
                    inbox.extend(harm.is_multiple_of(5).then(|| frame.clone()));
                    let start = frame.len().min(at);
                    let end = if harm % 3 == 0 {
                        frame.len()
                    } else {
                        frame.len().min(start + new.len())
                    };
                    frame.splice(start..end, new);
                    inbox.push_front(frame);
                }
            }
            return Ok(true);
        }
    }
    Ok(false)
}
