//! A whole program from a seed: its kernels, their types, and how it is compiled.

use crate::grammar::Feature;
use crate::tree::Tree;
use fastrand::Rng;

const KERNELS: u64 = 4;

/// Modes and policies, which seeds take in turn. An empty policy is the default one.
const SETTINGS: [(&str, &str); 9] = [
    ("use", "always"),
    ("auto", "always"),
    ("collect", ""),
    ("auto", "always"),
    ("use", ""),
    ("auto", "always"),
    ("use", "always"),
    ("auto", ""),
    ("collect", "always"),
];

#[derive(Clone)]
pub struct Program {
    pub kernels: Vec<Kernel>,
    /// Assignments for the shell, before `paa-cc`.
    pub settings: String,
    /// Whether a build with default settings runs first, and leaves a profile.
    pub is_profiled: bool,
    /// `T`, `U` and `V`.
    types: [&'static str; 3],
    level: &'static str,
    is_cxx: bool,
    has_exceptions: bool,
    strict_aliasing: bool,
    wraps: bool,
}

#[derive(Clone)]
pub struct Kernel {
    /// Names the kernel and chooses its layouts, which therefore stay the same while it is reduced.
    pub seed: u64,
    pub body: Tree,
    has_rare_paths: bool,
}

fn features(random: &mut Rng) -> Vec<Feature> {
    // Rare paths come in more shapes than any other feature.
    let main = if random.u8(..7) == 0 { Some(Feature::Rare) } else { random.choice(Feature::OF_KERNELS) };
    let mut features: Vec<Feature> = Feature::OF_KERNELS
        .into_iter()
        .filter(|&feature| Some(feature) == main || random.u8(..16) == 0)
        .collect();
    // These mean little alone: freed memory must be left untouched, and a type needs a store to move.
    match main {
        Some(Feature::Freeing) => features.push(Feature::Sparing),
        Some(Feature::Rows) if random.bool() => features.push(Feature::Retyping),
        _ => {}
    }
    features
}

impl Program {
    pub fn generate(seed: u64) -> Program {
        let mut random = Rng::with_seed(seed);
        let kernels = (0..KERNELS).map(|number| {
            let features = features(&mut random);
            let body = Tree::random_kernel(&mut random, &features);
            Kernel { seed: seed * KERNELS + number, body, has_rare_paths: features.contains(&Feature::Rare) }
        });
        let kernels: Vec<Kernel> = kernels.collect();
        let may_throw = kernels.iter().any(|kernel| kernel.has_rare_paths);
        let (mode, policy) = SETTINGS[seed as usize % SETTINGS.len()];
        let policy = if policy.is_empty() { String::new() } else { format!(" PAA_POLICY={policy}") };
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let byte = "unsigned char";
        Program {
            kernels,
            settings: format!("PAA_MODE={mode}{policy}"),
            is_profiled: (mode, policy.as_str()) == ("use", ""),
            types: [
                pick(&[byte, byte, byte, byte, byte, "unsigned short", "unsigned", "unsigned long"]),
                pick(&["float", "double", "unsigned short", "unsigned long long"]),
                pick(&["unsigned", "unsigned long"]),
            ],
            level: pick(&["-O0", "-O1", "-O2", "-O2", "-O2", "-O2", "-O2", "-O2", "-O3", "-O3"]),
            is_cxx: random.u8(..5) < 2,
            has_exceptions: may_throw && random.u8(..4) > 0,
            strict_aliasing: random.u8(..3) < 2,
            wraps: random.u8(..3) == 0,
        }
    }

    /// What follows the compiler's name. Only exceptions need the C++ library, which is slow to link.
    pub fn arguments(&self) -> String {
        let language = match (self.is_cxx, self.has_exceptions) {
            (false, _) => "c program.c",
            (true, false) => "c++ -fno-exceptions program.c",
            (true, true) => "c++ program.c -lstdc++",
        };
        let aliasing = if self.strict_aliasing { "" } else { " -fno-strict-aliasing" };
        let overflow = if self.wraps { " -fwrapv" } else { "" };
        format!("{}{aliasing}{overflow} -w -pthread harness.o -x {language} -o program", self.level)
    }

    /// The text of `program.c`.
    pub fn source(&self) -> String {
        let [t, u, v] = self.types;
        // In C++ a plain store does not begin the life of an object of another type.
        let typing = match (self.strict_aliasing, self.is_cxx) {
            (false, _) => "ANY_ACCESS",
            (true, false) => "STORES_RETYPE",
            (true, true) => "NO_ACCESS",
        };
        let tries: String =
            self.kernels.iter().map(|kernel| format!("TRY({}, {typing}) ", kernel.seed)).collect();
        let includes =
            ["plain", "kernels", "checked", "kernels"].map(|name| format!("#include \"{name}.h\"\n"));
        format!(
            "typedef {t} T; typedef {u} U; typedef {v} V;\n{}UNTOUCHED int main(void) {{ {tries}}}\n",
            includes.concat()
        )
    }

    /// The text of `kernels.h`.
    pub fn kernels_source(&self) -> String {
        let text = |kernel: &Kernel| {
            format!("KERNEL({}) {{\nBEGIN\n{}\nreturn total;\n}}\n", kernel.seed, kernel.body.text())
        };
        indented(&self.kernels.iter().map(text).collect::<String>())
    }
}

impl std::fmt::Display for Program {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.is_profiled {
            writeln!(out, "// paa-cc {}; ./program", self.arguments())?;
        }
        writeln!(out, "// {} paa-cc {}", self.settings, self.arguments())?;
        write!(out, "// program.c\n{}// kernels.h\n{}", self.source(), self.kernels_source())
    }
}

fn indented(text: &str) -> String {
    let (mut result, mut depth) = (String::new(), 0);
    for line in text.lines().filter(|line| !line.is_empty()) {
        depth -= usize::from(line.starts_with('}'));
        result += &format!("{}{line}\n", "  ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
    }
    result
}
