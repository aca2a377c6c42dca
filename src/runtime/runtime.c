// Adds samples to the store's table of counts, which `store/table.rs` describes.
//
// It must not disturb the program around it. So it calls nothing in libc (no errno, no malloc, no
// interposed open), keeps no descriptor, takes no lock, and uses no floating point. Its only system
// calls come before main and after it, ahead of any sandbox that the program sets up. The table is
// a shared mapping, so nothing depends on a clean exit.

typedef unsigned long u64;
typedef unsigned int u32;

#define INLINE static inline __attribute__((always_inline))
// Probes sit in hot code, whose registers a rare call should not disturb.
#define PROBE __attribute__((preserve_all, noinline))
#define LOAD(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define STORE(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)
#define SWAP(word, old, value) \
  __atomic_compare_exchange_n(word, old, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)

enum { WORDS = 8, LANES = 7, WINDOW = 16, TALLY_BITS = 28 };
enum { MAGIC, VERSION, SLOT_BITS, ORIGIN, SEAL, OBSERVATIONS, DROPPED, RUNS };
enum { STARTS = 1 };
enum { SAMPLES = 1, ENTRIES, PASSES, ITERATIONS, RECENT };
enum { PAIRS_SHIFT = 24, FAILURES_ONLY = 1 << 30, PASSED_SHIFT = 31 };
enum { RECENT_SAMPLES = 1024, SAMPLES_PER_DOUBLING = 32, MAX_DOUBLINGS = 16, MAX_TRIPS = 1 << 20 };
enum { EVENTS_PER_ACTIVATION = 32 };

// Every stored word is a multiple of this, so a flipped bit shows without a checksum to update.
#define UNIT 251ul
#define TABLE_MAGIC 0x544e554f43414150ul
#define SPREAD 0x9e3779b97f4a7c15ul

// One for each site and stack region. The probe counts `remaining` down and calls us below zero.
struct countdown {
  u32 remaining;
  u32 taken : 12, skipped : 20;
};

struct pointers {
  u64 key, count, bytes[];
};

struct activation {
  u64 events_left;  // Probes test this, and skip the call at zero.
  const struct pointers *pointers;
  u64 address[];  // Zero until defined.
};

struct {
  u64 *table;
  u64 bytes;
  u32 slot_bits, users, tried;
} __paa_v1_state;
#define state __paa_v1_state

extern char **__environ __attribute__((weak));

// Not inline: LLVM is slow to look up the registers that assembly names, and does so for each object.
__attribute__((naked)) long __paa_v1_system_call(long number, long a, long b, long c, long d, long e) {
  __asm__("movq %rdi, %rax; movq %rsi, %rdi; movq %rdx, %rsi; movq %rcx, %rdx; movq %r8, %r10;"
          "movq %r9, %r8; xorl %r9d, %r9d; syscall; ret");
}
#define system_call __paa_v1_system_call

enum {
  SYS_CLOSE = 3, SYS_FSTAT = 5, SYS_MMAP = 9, SYS_MUNMAP = 11, SYS_MADVISE = 28, SYS_GETUID = 102,
  SYS_GETGID = 104, SYS_GETEUID = 107, SYS_GETEGID = 108, SYS_FSTATFS = 138, SYS_PRCTL = 157,
  SYS_OPENAT = 257, SYS_UTIMENSAT = 280
};
enum { AT_CWD = -100, OPEN_FOLDER = 012200000, OPEN_TABLE = 02404002, GET_DUMPABLE = 3 };

INLINE long ask(long number, long argument) { return system_call(number, argument, 0, 0, 0, 0); }

// The table, or null. Until `release`, it is not unmapped.
INLINE u64 *acquire(void) {
  __atomic_fetch_add(&state.users, 1, __ATOMIC_SEQ_CST);
  return __atomic_load_n(&state.table, __ATOMIC_SEQ_CST);
}

INLINE void release(void) { __atomic_fetch_sub(&state.users, 1, __ATOMIC_RELEASE); }

INLINE void add(u64 *word, u64 amount) {
  if (amount && LOAD(word) < 1ul << 63) __atomic_fetch_add(word, amount * UNIT, __ATOMIC_RELAXED);
}

// Finds or claims the key's slot. `paa gc` leaves holes, so an empty slot does not end the search.
__attribute__((noinline)) u64 *__paa_v1_slot(u64 *table, u64 key) {
  u64 *first = table + WORDS * (1 + (key * SPREAD >> (64 - state.slot_bits)));
#pragma nounroll
  for (int step = 0; step < 2 * WINDOW; step++) {
    u64 *slot = first + WORDS * (step % WINDOW), found = LOAD(slot);
    if (found == 0 && step >= WINDOW && SWAP(slot, &found, key * UNIT)) return slot;
    if (found == key * UNIT) return slot;
  }
  add(table + DROPPED, 1);
  return 0;
}

// Counts one outcome in the `index`th tally from `key`. A full tally stops counting.
__attribute__((noinline)) void __paa_v1_tally(u64 *table, u64 key, u64 index, u64 overlapped) {
  u64 *slot = __paa_v1_slot(table, key + index / LANES);
  u64 *word = slot ? slot + 1 + index % LANES : 0;
  if (word && !(LOAD(word) / UNIT >> (TALLY_BITS - 1) & 1)) add(word, overlapped << TALLY_BITS | 1);
}

// Sets the next interval and returns how many entries this sample stands for. Intervals grow with
// use, and vary so as not to fall in step with the program. Threads that share a countdown race on
// it, which only blurs the estimate.
INLINE u64 rearm(struct countdown *countdown) {
  if (!countdown) return 1;
  u64 weight = countdown->skipped + 1ul, taken = countdown->taken;
  u64 doublings = taken / SAMPLES_PER_DOUBLING;
  u64 noise = ((taken << 20 | weight) * SPREAD >> 40) + (weight * weight >> 3);
  u32 skip = doublings ? (u32)(noise & ((2ul << doublings) - 1)) : 0;
  countdown->taken = (taken + (doublings < MAX_DOUBLINGS)) & 0xfff;
  countdown->skipped = skip & 0xfffff;
  STORE(&countdown->remaining, skip);
  return weight;
}

PROBE void __paa_v1_site(struct countdown *countdown, u64 key, u32 outcome, u64 trips) {
  u64 weight = rearm(countdown), *table = acquire();
  u64 *slot = table ? __paa_v1_slot(table, key) : 0;
  if (slot) {
    u64 fair = !(outcome & FAILURES_ONLY);
    u64 samples = __atomic_fetch_add(slot + SAMPLES, fair * UNIT, __ATOMIC_RELAXED) / UNIT + 1;
    u64 each[] = {1, outcome >> PASSED_SHIFT, trips < MAX_TRIPS ? trips : MAX_TRIPS};
#pragma nounroll
    for (int index = 0; index < 3; index++) {
      u64 *recent = slot + RECENT + index, old = LOAD(recent);
      if (countdown && fair && samples % RECENT_SAMPLES == 0) SWAP(recent, &old, old / UNIT / 2 * UNIT);
      add(recent, each[index] * weight);
      add(slot + ENTRIES + index, each[index] * weight);
    }
    for (u32 pair = 0; pair < fair * (outcome >> PAIRS_SHIFT & 31); pair++)
      __paa_v1_tally(table, key + 1, pair, outcome >> pair & 1);
    add(table + OBSERVATIONS, 1);
  }
  release();
}

// Bit n of `measured` says that pair n had valid ranges, and bit n of `overlapped` that they met.
PROBE void __paa_v1_survey(struct countdown *countdown, u64 key, u32 measured, u32 overlapped) {
  rearm(countdown);
  u64 *table = acquire();
#pragma nounroll
  for (u32 pair = 0; table && pair < LANES; pair++)
    if (measured >> pair & 1) __paa_v1_tally(table, key, pair, overlapped >> pair & 1);
  if (table && measured) add(table + OBSERVATIONS, 1);
  release();
}

PROBE void __paa_v1_begin(struct countdown *countdown, struct activation *activation,
                          const struct pointers *pointers) {
  rearm(countdown);
  activation->pointers = pointers;
  activation->events_left = countdown ? EVENTS_PER_ACTIVATION : ~0ul;
#pragma nounroll
  for (u64 index = 0; index < pointers->count; index++) STORE(activation->address + index, 0);
}

// Compares a newly defined pointer with the others of its activation. Null has no location.
PROBE void __paa_v1_pointer(struct activation *activation, u64 index, void *pointer) {
  u64 address = (u64)pointer;
  const struct pointers *pointers = activation->pointers;
  u64 *table = acquire(), compared = 0;
  activation->events_left--;
  activation->address[index] = address;
#pragma nounroll
  for (u64 other = 0; table && address && other < pointers->count; other++) {
    u64 theirs = activation->address[other];
    if (other == index || !theirs) continue;
    u64 later = other > index ? other : index, earlier = other + index - later;
    u64 overlapped = address - theirs < pointers->bytes[other] || theirs - address < pointers->bytes[index];
    __paa_v1_tally(table, pointers->key, later * (later - 1) / 2 + earlier, overlapped);
    compared = 1;
  }
  if (compared) add(table + OBSERVATIONS, 1);
  release();
}

__attribute__((noinline)) const char *__paa_v1_variable(const char *name) {
  for (char **entry = &__environ ? __environ : 0; entry && *entry; entry++) {
    const char *wanted = name, *text = *entry;
    while (*wanted && *wanted == *text) wanted++, text++;
    if (!*wanted) return *text ? text : 0;
  }
  return 0;
}

INLINE long open_table(const char *built_for) {
  // The whole path from a home folder; each nearer starting point uses a tail of it.
  static const char path[] = ".local/share/paa-cc/counts.paa";
  enum { FROM_DATA = sizeof ".local/share", FROM_STORE = sizeof ".local/share/paa-cc" };
  const char *folder = __paa_v1_variable("PAA_STORE="), *rest = path + FROM_STORE;
  if (folder && *folder == '~') folder = 0;  // The compile expanded it.
  if (!folder && *built_for) folder = built_for;
  if (!folder) folder = __paa_v1_variable("XDG_DATA_HOME="), rest = path + FROM_DATA;
  if (!folder) folder = __paa_v1_variable("HOME="), rest = path;
  long parent = system_call(SYS_OPENAT, AT_CWD, (long)folder, OPEN_FOLDER, 0, 0);
  if (parent < 0) return parent;
  long file = system_call(SYS_OPENAT, parent, (long)rest, OPEN_TABLE, 0, 0);
  ask(SYS_CLOSE, parent);
  return file;
}

INLINE void map_table(const char *built_for) {
  enum { STAT_OWNER = 3, STAT_SIZE = 6, STATFS_FREE = 4, MIN_FREE_BLOCKS = 256 };
  enum { READ_WRITE = 3, SHARED = 1, RANDOM = 1 };
  long user = ask(SYS_GETEUID, 0);
  if (user != ask(SYS_GETUID, 0) || ask(SYS_GETGID, 0) != ask(SYS_GETEGID, 0) ||
      ask(SYS_PRCTL, GET_DUMPABLE) != 1)
    return;
  long file = open_table(built_for), mapped = -1;
  if (file < 0) return;
  // The table's blocks are allocated, but a copy-on-write disk that is full would still fault.
  u64 status[18], disk[15];
  if (system_call(SYS_FSTAT, file, (long)status, 0, 0, 0) == 0 &&
      system_call(SYS_FSTATFS, file, (long)disk, 0, 0, 0) == 0 &&
      status[STAT_OWNER] >> 32 == (u64)user && status[STAT_SIZE] >= WORDS * sizeof(u64) &&
      disk[STATFS_FREE] >= MIN_FREE_BLOCKS)
    mapped = system_call(SYS_MMAP, 0, (long)status[STAT_SIZE], READ_WRITE, SHARED, file);
  // Depfiles may name the table, and writes through a mapping need not change its time.
  if (mapped >= 0) ask(SYS_UTIMENSAT, file);
  ask(SYS_CLOSE, file);
  if (mapped < 0) return;
  u64 *table = (u64 *)mapped, bytes = status[STAT_SIZE];
  system_call(SYS_MADVISE, mapped, (long)bytes, RANDOM, 0, 0);
  u64 bits = table[SLOT_BITS];
  if (table[MAGIC] == TABLE_MAGIC && table[VERSION] == 1 && bits - 1 < 30 &&
      bytes == (1 + (1ul << bits) + WINDOW) * WORDS * sizeof(u64)) {
    add(table + RUNS, 1);
    state.bytes = bytes;
    state.slot_bits = (u32)bits;
    __atomic_store_n(&state.table, table, __ATOMIC_RELEASE);
  } else {
    system_call(SYS_MUNMAP, mapped, (long)bytes, 0, 0, 0);
  }
}

// Each instrumented object's constructor. The module's slot counts its starts.
__attribute__((noinline)) void __paa_v1_attach(const char *built_for, u64 module) {
  if (!state.tried) map_table(built_for);
  state.tried = 1;
  u64 *slot = state.table ? __paa_v1_slot(state.table, module) : 0;
  if (slot) add(slot + STARTS, 1);
}

// Keeps dlopen and dlclose from piling up mappings. At exit, other threads may still be counting.
__attribute__((noinline)) void __paa_v1_detach(void) {
  u64 *table = __atomic_exchange_n(&state.table, 0, __ATOMIC_SEQ_CST);
  if (table && __atomic_load_n(&state.users, __ATOMIC_SEQ_CST) == 0)
    system_call(SYS_MUNMAP, (long)table, (long)state.bytes, 0, 0, 0);
}
