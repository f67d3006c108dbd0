//! The calls by which the coordinator drives a node's agent. On a node with none they do nothing.

use rmpi_node::Envoy;
use wasm_bindgen::prelude::*;

use super::Monitor;

#[wasm_bindgen]
impl Monitor {
    /// Takes a frame from the relay.
    pub fn receive(&mut self, frame: &[u8]) {
        self.envoy.iter_mut().for_each(|envoy| envoy.agent.receive(frame));
    }

    /// Ends the job, because the relay is gone.
    pub fn lose(&mut self, cause: &str) {
        self.envoy.iter_mut().for_each(|envoy| envoy.lose(cause.into()));
    }

    /// Lets the agent look at its clock.
    pub fn tick(&mut self) {
        self.envoy.iter_mut().for_each(|envoy| envoy.agent.tick());
    }

    /// Lets the agent work, and gives its frames for the relay. Its credit bounds them.
    pub fn advance(&mut self) -> Vec<js_sys::Uint8Array> {
        let Some(Envoy { agent, .. }) = &mut self.envoy else { return Vec::new() };
        agent.advance();
        std::iter::from_fn(|| agent.transmit(Vec::with_capacity))
            .map(|frame| frame[..].into())
            .collect()
    }

    /// Whether the agent has nothing to do until a frame comes or a rank wakes it.
    pub fn rest(&self) -> bool {
        self.envoy.as_ref().is_none_or(|envoy| envoy.agent.prepare_to_sleep().is_some())
    }

    /// Whether the agent has learnt something that calls for a [`look`](Self::look).
    pub fn listen(&mut self) -> bool {
        self.envoy.as_mut().is_some_and(Envoy::listen)
    }

    /// The jobs that ranks want spawned.
    #[wasm_bindgen(js_name = takeOrders)]
    pub fn take_orders(&mut self) -> Result<Vec<String>, JsError> {
        let orders = self.envoy.iter_mut().flat_map(Envoy::take_orders);
        Ok(orders.map(|order| serde_json::to_string(&order)).collect::<Result<_, _>>()?)
    }

    /// Ends an order with the job that has started.
    pub fn spawned(&mut self, order: &str, child: &Self) -> Result<(), JsError> {
        self.answer(order, Ok(child.node.id().job()))
    }

    /// Ends an order with the reason why no job has.
    pub fn refuse(&mut self, order: &str, why: String) -> Result<(), JsError> {
        self.answer(order, Err(why))
    }

    fn answer(
        &mut self,
        order: &str,
        result: Result<rmpi_wire::JobId, String>,
    ) -> Result<(), JsError> {
        let rmpi_engine::SpawnRequest { number, .. } = serde_json::from_str(order)?;
        if let Some(envoy) = &mut self.envoy {
            envoy.agent.spawned(number, result);
        }
        Ok(())
    }
}
