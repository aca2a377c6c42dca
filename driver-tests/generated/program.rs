//! A whole program from a seed: its kernels, their types, and how it is compiled.

use crate::grammar::Feature;
use crate::tree::Tree;
use fastrand::Rng;

const KERNELS: u64 = 6;
const BYTE: &str = "unsigned char";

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
    /// The same for a build that runs first, and leaves a profile.
    pub profiling: Option<String>,
    /// `T`, `U` and `V`.
    types: [&'static str; 3],
    level: &'static str,
    link_time: &'static str,
    is_cxx: bool,
    has_exceptions: bool,
    strict_aliasing: bool,
    wraps: bool,
}

#[derive(Clone)]
pub struct Kernel {
    /// Names the kernel and chooses its layouts, which therefore stay the same while it is reduced.
    pub seed: u64,
    pub features: Vec<Feature>,
    pub body: Tree,
}

impl Program {
    pub fn generate(seed: u64) -> Program {
        let mut random = Rng::with_seed(seed);
        let (mode, policy) = SETTINGS[seed as usize % SETTINGS.len()];
        let assignment = if policy.is_empty() { String::new() } else { format!(" PAA_POLICY={policy}") };
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let mut program = Program {
            kernels: Vec::new(),
            settings: format!("PAA_MODE={mode}{assignment}"),
            profiling: None,
            types: [
                pick(&[BYTE, BYTE, BYTE, BYTE, BYTE, "unsigned short", "unsigned", "unsigned long"]),
                pick(&["float", "double", "unsigned short", "unsigned long long"]),
                pick(&["unsigned", "unsigned long"]),
            ],
            level: pick(&["-O0", "-O1", "-O2", "-O2", "-O2", "-O2", "-O2", "-O2", "-O3", "-O3"]),
            link_time: pick(&["", "", "", "", "", "", " -flto -fuse-ld=lld", " -flto=thin -fuse-ld=lld"]),
            is_cxx: random.u8(..5) < 2,
            has_exceptions: false,
            strict_aliasing: random.u8(..4) < 3,
            wraps: random.u8(..3) == 0,
        };
        let branches = if seed % 5 == 4 { " PAA_PGO=1" } else { "" };
        program.profiling = ((mode, policy) == ("use", "")).then(|| format!("PAA_MODE=auto{branches}"));
        program.settings += branches;
        if seed % 4 == 2 {
            program.settings += " PAA_TEST_HEDGE=1";
        }
        for number in 0..KERNELS {
            let mut features = program.features(&mut random);
            features.extend((number == KERNELS - 1).then_some(Feature::Arithmetic));
            program.has_exceptions |= features.contains(&Feature::Rare) && random.u8(..4) > 0;
            let body = Tree::random_kernel(&mut random, &features);
            program.kernels.push(Kernel { seed: seed * KERNELS + number, features, body });
        }
        program
    }

    /// Those of one kernel: a main one, and now and then others.
    fn features(&self, random: &mut Rng) -> Vec<Feature> {
        use Feature::*;
        // Some faults can arise in only one kind of program, so that kind has more of their features.
        let (favoured, percent): (&[Feature], u8) = match (self.is_cxx, self.strict_aliasing, self.types[0]) {
            (true, ..) => (&[Freeing, Freeing, Rare, Veiled], 50),
            (false, true, BYTE) => (&[Retyping, Retyping, Rows, Sparing], 60),
            (false, true, _) => (&[Retyping, Sparing, Rare], 40),
            (false, ..) => (&[Sparing, Rare], 30),
        };
        let mains = if random.u8(..100) < percent { favoured } else { &Feature::OF_KERNELS };
        let main = mains[random.usize(..mains.len())];
        let mut features: Vec<Feature> = Feature::OF_KERNELS
            .into_iter()
            .filter(|&feature| feature == main || random.u8(..20) == 0)
            .collect();
        // These mean little alone: freed memory must be left untouched, and a type needs a store to move.
        match main {
            Freeing => features.push(if random.bool() { Sparing } else { Veiled }),
            Rows if favoured.contains(&Rows) && random.u8(..4) > 0 => features.push(Retyping),
            _ => {}
        }
        features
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
        format!(
            "{}{}{aliasing}{overflow} -w -pthread harness.o -x {language} -lm -o program",
            self.level, self.link_time
        )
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
        if let Some(settings) = &self.profiling {
            writeln!(out, "// {settings} paa-cc {}; ./program", self.arguments())?;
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
