//! A piece of a kernel, kept as the choices that made it so that it can be made smaller.

use crate::grammar::{Feature, rules_for};
use fastrand::Rng;

/// A symbol that is inside itself this often takes its simplest form.
const MAX_RECURSION: usize = 3;

#[derive(Clone)]
pub struct Tree {
    symbol: &'static str,
    choice: &'static str,
    /// One for each hole of the choice.
    children: Vec<Tree>,
}

/// A `$name` or `$?name`, and the text up to the next.
struct Hole {
    symbol: &'static str,
    is_conditional: bool,
    text_after: &'static str,
}

fn holes(choice: &'static str) -> impl Iterator<Item = Hole> {
    choice.split('$').skip(1).map(|piece| {
        let named = piece.trim_start_matches('?');
        let text_after = named.trim_start_matches(|letter: char| letter.is_ascii_lowercase());
        Hole { symbol: &named[..named.len() - text_after.len()], is_conditional: named != piece, text_after }
    })
}

impl Tree {
    pub fn random_kernel(random: &mut Rng, features: &[Feature]) -> Tree {
        Tree::random("kernel", random, features, &[])
    }

    fn random(symbol: &'static str, random: &mut Rng, features: &[Feature], around: &[&str]) -> Tree {
        if around.iter().filter(|&&outer| outer == symbol).count() == MAX_RECURSION {
            return Tree::simplest(symbol);
        }
        let rule = rules_for(symbol)
            .filter(|rule| rule.features.iter().all(|needed| features.contains(needed)))
            .find(|rule| random.u8(..100) < rule.percent)
            .unwrap_or_else(|| panic!("no rule for `{symbol}`"));
        let choice = rule.choices[random.usize(..rule.choices.len())];
        let around = [around, &[symbol]].concat();
        let children = holes(choice).map(|hole| {
            let mut features = features.to_vec();
            features.extend(hole.is_conditional.then_some(Feature::Conditional));
            Tree::random(hole.symbol, random, &features, &around)
        });
        Tree { symbol, choice, children: children.collect() }
    }

    fn simplest(symbol: &'static str) -> Tree {
        let choice = rules_for(symbol).last().unwrap().choices[0];
        Tree { symbol, choice, children: holes(choice).map(|hole| Tree::simplest(hole.symbol)).collect() }
    }

    pub fn text(&self) -> String {
        let mut text = self.choice.split('$').next().unwrap().to_owned();
        for (hole, child) in holes(self.choice).zip(&self.children) {
            text += &child.text();
            text += hole.text_after;
        }
        text
    }

    /// Every shorter tree that one replacement gives, the largest parts' first.
    pub fn shorter(&self) -> Vec<Tree> {
        let mut found = vec![Tree::simplest(self.symbol), self.simplest_around_children()];
        found.extend(self.descendants().into_iter().filter(|inner| inner.symbol == self.symbol).cloned());
        found.retain(|tree| tree.text().len() < self.text().len());
        for (index, child) in self.children.iter().enumerate() {
            found.extend(child.shorter().into_iter().map(|replacement| {
                let mut tree = self.clone();
                tree.children[index] = replacement;
                tree
            }));
        }
        found
    }

    /// The simplest choice, with this tree's children where they fit: the same body in a plain loop.
    fn simplest_around_children(&self) -> Tree {
        let mut tree = Tree::simplest(self.symbol);
        for child in &mut tree.children {
            if let Some(own) = self.children.iter().find(|own| own.symbol == child.symbol) {
                *child = own.clone();
            }
        }
        tree
    }

    fn descendants(&self) -> Vec<&Tree> {
        self.children.iter().flat_map(|child| std::iter::once(child).chain(child.descendants())).collect()
    }
}
