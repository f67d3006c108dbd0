//! Intercommunicators with processes that a group did not know: by a port, or by spawning them.

use rmpi_wire::{NodeId, decode};

use super::Comm;
use super::construct::joined;
use crate::collective::Channel;
use crate::error::Result;
use crate::far::talk::{IntercommInfo, Question};
use crate::{Class, Error};

/// Only the root has a question. Its answer or its failure goes to all, as `class` if the
/// other job has ended.
pub async fn join(
    channel: Channel,
    root: u32,
    question: Option<Result<(NodeId, Question)>>,
    class: Class,
) -> Result<Option<Comm>> {
    let mut words = Vec::new();
    if let Some(question) = question {
        let answer = async {
            let (node, question) = question?;
            let answer = channel.owner().ask(node, question).await?;
            decode(&answer).map(|(meeting, _)| meeting).map_err(|fault| error!(Intern, "{fault}"))
        };
        words = match answer.await {
            Ok(IntercommInfo { context, remote }) => {
                [0, context].into_iter().chain(remote).collect()
            }
            Err(error) => {
                let error = error.unless_lost(class);
                [error.class() as u64]
                    .into_iter()
                    .chain(error.to_string().chars().map(u64::from))
                    .collect()
            }
        };
    }
    match &channel.spread_words(root, words).await?[..] {
        [0, context, remote @ ..] => {
            joined(channel.owner(), channel.comm(), *context, remote).map(Some)
        }
        [class, cause @ ..] => {
            let cause = cause.iter().filter_map(|&letter| char::from_u32(letter as u32));
            Err(Error::from_parts(*class, cause.collect()))
        }
        [] => Err(super::construct::out_of_step()),
    }
}
