# The settings of paa-cc, at their defaults.
#
# Copy this to ~/.config/paa-cc/config.yaml for yourself, or the keys you need to .paa.yaml in a
# project. Each key is also a variable (PAA_MODE) and a flag (--paa-mode=use). A flag beats the
# environment, which beats the project's file, which beats yours. `paa config` shows the result.

# auto:    speculate, record sampled profiles, retrain in the background
# collect: record everything, unsampled, and do not speculate
# use:     speculate and record nothing; the build to ship
# off:     plain clang
mode: auto

# Where probabilities come from: both, profile, model, always (every guard is taken to pass) or never.
policy: both

# Retrain in the background once this many new observations are in the store.
auto_train: true
train_after: 256

# Name the store's stamp in depfiles, so that make rebuilds after new feedback.
depfile_stamp: false

# In `auto`, also record range pairs that no guard tests, and at -O0 a few pairs of pointers.
# The model learns more, but such a build speculates nothing.
survey: false

# Use only this file from `paa export`. The mode then defaults to `use`.
# feedback: release.paa

# Fail a compile whose feedback is missing, damaged or stale. For CI.
strict: false

# Also count branches, and use the counts for profile-guided optimisation. Instrumented programs run slower with it.
pgo: false

# Optimise across files at link time, with no change to the build. Links take longer with it.
lto: false

# Give hot code a clone for processors with AVX2. The program still runs on any x86-64.
dispatch: true

# Counts are kept by project: by default, the repository or .paa.yaml around the build folder.
# project: my-library

# Files and functions that get neither guards nor probes.
# exclude: [third_party/*, "*_constant_time"]

# A project's .paa.yaml may not set the keys below.

# The real compiler. By default, the clang that paa-cc was built against.
# clang: clang-22

# The store's folder.
# store: ~/.local/share/paa-cc

# Past this size, the oldest records are removed.
store_limit_mb: 512
