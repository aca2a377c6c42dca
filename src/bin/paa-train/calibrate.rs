//! Platt scaling: a network is surer on unfamiliar projects than it should be, so its log-odds are
//! shrunk and shifted to fit what it said about projects that it had not seen.

use paa_cc::graph::Question;
use paa_cc::model::Model;
use paa_cc::model::scores::Guess;

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Scaling {
    factor: f32,
    shift: f32,
}

pub fn log_odds(probability: f32) -> f32 {
    const SURE: f32 = 1e-6;
    (probability.clamp(SURE, 1.0 - SURE) / (1.0 - probability).max(SURE)).ln()
}

impl Scaling {
    /// The one with the least cross-entropy, on a grid that is finer than the data can tell.
    pub fn fit(guesses: &[Guess]) -> Self {
        const ENOUGH: usize = 2000;
        let guesses: Vec<&Guess> = guesses.iter().step_by(guesses.len().div_ceil(ENOUGH).max(1)).collect();
        let logits: Vec<f32> = guesses.iter().map(|guess| log_odds(guess.predicted)).collect();
        let loss = |scaling: &Scaling| -> f32 {
            let scaled = logits.iter().map(|logit| logit * scaling.factor + scaling.shift);
            scaled.zip(&guesses).map(|(logit, guess)| logit.exp().ln_1p() - logit * guess.measured).sum()
        };
        let grid = (1..=60).flat_map(|factor| {
            (-40..=40).map(move |shift| Scaling { factor: factor as f32 / 40.0, shift: shift as f32 / 20.0 })
        });
        grid.map(|scaling| (loss(&scaling), scaling))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("the grid is not empty")
            .1
    }

    pub fn of(self, guess: Guess) -> Guess {
        let scaled = log_odds(guess.predicted) * self.factor + self.shift;
        Guess { predicted: 1.0 / (1.0 + (-scaled).exp()), ..guess }
    }

    /// The last layer is linear, so it can hold the scaling.
    pub fn apply(self, model: &mut Model, question: Question) {
        let [.., output, bias] = &mut model.tensors[..] else {
            unreachable!("a model ends with its output layer")
        };
        let own = output.iter_mut().skip(question as usize).step_by(Question::ALL.len());
        own.for_each(|weight| *weight *= self.factor);
        bias[question as usize] = bias[question as usize] * self.factor + self.shift;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overconfident_model_is_brought_back() {
        let graph = &crate::reference::reference().unwrap()[0].graph;
        let mut model = Model::shipped().unwrap();
        let logit = |probability: f32| (probability / (1.0 - probability)).ln();
        let guesses = [0.1f32, 0.3, 0.8]
            .map(|measured| Guess { predicted: 1.0 / (1.0 + (1.0 - 2.0 * logit(measured)).exp()), measured });
        let before = logit(model.predict(graph)[0]);
        Scaling::fit(&guesses).apply(&mut model, graph.queries[0].question);
        assert!((logit(model.predict(graph)[0]) - (before + 1.0) / 2.0).abs() < 0.01);
    }
}
