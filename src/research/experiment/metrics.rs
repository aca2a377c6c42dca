//! Scores of a classifier, from its confusion matrix.

use serde::Serialize;

/// How many queries of each true class got each answer. A random classifier's are its expectations.
pub struct Confusion {
    counts: Vec<Vec<f64>>,
    /// Each class's weight in the loss. Averages leave out a class with none.
    weights: Vec<f32>,
    loss: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Scores {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
}

#[derive(Debug, Serialize)]
pub struct ClassScores {
    pub class: &'static str,
    pub queries: u64,
    #[serde(flatten)]
    pub scores: Scores,
}

#[derive(Debug, Serialize)]
pub struct Metrics {
    /// Class-weighted cross-entropy. `None` if a true class was given no chance at all.
    pub loss: Option<f64>,
    pub accuracy: f64,
    #[serde(rename = "macro")]
    pub macro_average: Scores,
    pub weighted: Scores,
    pub classes: Vec<ClassScores>,
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl Confusion {
    pub fn new(weights: &[f32]) -> Self {
        Confusion {
            counts: vec![vec![0.0; weights.len()]; weights.len()],
            weights: weights.to_vec(),
            loss: 0.0,
        }
    }

    /// Of a classifier that ignores the query, and draws its answer with these chances.
    pub fn of_guessing(weights: &[f32], queries: &[u64], chances: &[f64]) -> Self {
        let mut confusion = Confusion::new(weights);
        for (class, &count) in queries.iter().enumerate().filter(|(_, count)| **count > 0) {
            confusion.counts[class] = chances.iter().map(|chance| chance * count as f64).collect();
            confusion.add_loss(class, chances[class], count as f64);
        }
        confusion
    }

    /// `chance` is what the classifier gave to the true class.
    pub fn add(&mut self, class: usize, answer: usize, chance: f64) {
        self.counts[class][answer] += 1.0;
        self.add_loss(class, chance, 1.0);
    }

    fn add_loss(&mut self, class: usize, chance: f64, queries: f64) {
        if self.weights[class] > 0.0 {
            self.loss -= chance.ln() * queries * f64::from(self.weights[class]);
        }
    }

    pub fn metrics(&self, names: &'static [&'static str]) -> Metrics {
        let queries: Vec<f64> = self.counts.iter().map(|row| row.iter().sum()).collect();
        let scores_of = |class: usize| {
            let (right, answered) =
                (self.counts[class][class], self.counts.iter().map(|row| row[class]).sum());
            let (precision, recall) = (ratio(right, answered), ratio(right, queries[class]));
            Scores { precision, recall, f1: ratio(2.0 * precision * recall, precision + recall) }
        };
        let present = || (0..names.len()).filter(|&class| queries[class] > 0.0);
        let average = |weight: &dyn Fn(usize) -> f64| {
            let scored = || present().filter(|&class| self.weights[class] > 0.0);
            let mean = |part: fn(Scores) -> f64| {
                ratio(
                    scored().map(|class| weight(class) * part(scores_of(class))).sum(),
                    scored().map(weight).sum(),
                )
            };
            Scores {
                precision: mean(|own| own.precision),
                recall: mean(|own| own.recall),
                f1: mean(|own| own.f1),
            }
        };
        let weighed: f64 = present().map(|class| queries[class] * f64::from(self.weights[class])).sum();
        let class_scores = |class: usize| ClassScores {
            class: names[class],
            queries: queries[class].round() as u64,
            scores: scores_of(class),
        };
        Metrics {
            loss: Some(ratio(self.loss, weighed)).filter(|loss| loss.is_finite()),
            accuracy: ratio(present().map(|class| self.counts[class][class]).sum(), queries.iter().sum()),
            macro_average: average(&|_| 1.0),
            weighted: average(&|class| queries[class]),
            classes: present().map(class_scores).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn near(found: f64, expected: f64) -> bool {
        (found - expected).abs() < 1e-9
    }

    #[test]
    fn the_scores_of_a_small_matrix_are_those_of_their_definitions() {
        let mut confusion = Confusion::new(&[1.0, 2.0]);
        for (class, answer) in [(0, 0), (0, 0), (0, 0), (0, 1), (1, 1), (1, 0)] {
            confusion.add(class, answer, if class == 0 { 1.0 } else { 0.25 });
        }
        let metrics = confusion.metrics(&["a", "b"]);
        assert_eq!(metrics.classes[1].scores, Scores { precision: 0.5, recall: 0.5, f1: 0.5 });
        assert!(near(metrics.accuracy, 4.0 / 6.0) && near(metrics.macro_average.f1, 0.625));
        assert!(near(metrics.weighted.recall, metrics.accuracy) && near(metrics.loss.unwrap(), 2f64.ln()));
    }

    #[test]
    fn guessing_scores_its_expectation() {
        let guess =
            |chances: &[f64]| Confusion::of_guessing(&[1.0, 1.0], &[90, 10], chances).metrics(&["a", "b"]);
        assert!(near(guess(&[0.9, 0.1]).accuracy, 0.82) && near(guess(&[0.5, 0.5]).loss.unwrap(), 2f64.ln()));
        assert!(near(guess(&[1.0, 0.0]).accuracy, 0.9) && guess(&[1.0, 0.0]).loss.is_none());
    }
}
