// Maps a run file of the store over the counters of a program or library, before its constructors.
// `docs/internals/formats.md` describes the file, and `docs/store.md` lists the system calls.
//
// A run file holds one area for each object that has counted in it. Counts only grow there, and readers
// add what is new, so nothing here says when a run ends. Programs that share objects share a file, one
// process at a time: two at once would do no harm, but would race for the counters.
//
// It keeps no descriptor, and sets no errno. Nothing runs at exit, and unloading a library unmaps its areas.
#include "machine.h"

__asm__(JUMP_TO(attach));

// The start of an area. `profile/run.rs` reads it.
struct header {
  u64 starts, bytes, layout_at, layout_bytes;
  // The process that started last.
  u64 process;
  // These matter in a file's first area alone. Readers write the last two.
  u64 birth, digest, is_closed;
};

// One for each instrumented object.
struct module {
  struct module *next;
  struct header *area;
  u64 bytes, layout_at, layout_bytes;
  // Padded to whole blocks.
  const u64 *layout;
  // The sum of its words. One of them is its checksum, so the sum also names it.
  u64 hash;
  const char *store;
};

struct run {
  const struct module *modules;
  // The object that names the file, and has its first area.
  const struct module *first;
  // What `ulimit -f` lets a file have.
  u64 most_bytes;
  u64 process, birth;
};

typedef u64 auxiliary_reader(u64 type);
enum outcome { DONE, TRY_NEXT };
enum { AT_CWD = -100, FILE_SIZE_LIMIT = 1, FROM_HERE = 1, FROM_END = 2, SMALLEST_PAGE = 4096 };
enum { NO_SUCH_PROCESS = -3, DENIED = -13 };
// `runtime/mod.rs` has it too.
enum { BLOCK_WORDS = 16 };
enum { READ_WRITE = 3, SHARED = 1, SHARED_FIXED = 0x11, PRIVATE_FIXED_ANONYMOUS = 0x32 };

static const char *variable(char **environment, const char *name) {
  for (; environment && *environment; environment++) {
    const char *text = *environment, *wanted = name;
    while (*wanted && *wanted == *text) wanted++, text++;
    if (!*wanted) return *text ? text : 0;
  }
  return 0;
}

// What the kernel told the program as it started, or -1. A static program may lack `getauxval`, but there
// the vector still follows the environment, on the stack.
static u64 auxiliary(u64 type, auxiliary_reader *getauxval, char **environment) {
  if (getauxval) return getauxval(type);
  const u64 *word = (const u64 *)environment;
  if (word < (const u64 *)__builtin_frame_address(0)) return -1ul;
  while (*word) word++;
  while (!*word) word++;  // `unsetenv` leaves more than one null.
  while (*word && *word != type) word += 2;
  return *word ? word[1] : -1ul;
}

static long open_runs(const char *built_for, char **environment) {
  // The whole path from a home folder; each nearer starting point uses a tail of it.
  const char *path = TEXT(".local/share/paa-cc/runs");
  enum { FROM_DATA = sizeof ".local/share", FROM_STORE = sizeof ".local/share/paa-cc" };
  const char *folder = variable(environment, TEXT("PAA_STORE=")), *rest = path + FROM_STORE;
  if (folder && *folder == '~') folder = 0;  // The compile expanded it.
  if (!folder && *built_for) folder = built_for;
  if (!folder) {
    folder = variable(environment, TEXT("XDG_DATA_HOME=")), rest = path + FROM_DATA;
    if (!folder || *folder != '/') folder = variable(environment, TEXT("HOME=")), rest = path;
  }
  long parent = folder ? SYSTEM(SYS_OPENAT, AT_CWD, folder, OPEN_FOLDER) : -1;
  if (parent < 0) return parent;
  long runs = SYSTEM(SYS_OPENAT, parent, rest, OPEN_FOLDER);
  SYSTEM(SYS_CLOSE, parent);
  return runs;
}

// Returns where the new area lies, or -1. Every byte is written, so the disk has room for the counts.
static long append(long file, const struct module *module, const struct run *run) {
  // A write past `ulimit -f` would be a signal.
  if (run->most_bytes != -1ul && (u64)SYSTEM(SYS_LSEEK, file, 0, FROM_END) + module->bytes > run->most_bytes) return -1;
  *module->area = (struct header){0, module->bytes, module->layout_at, module->layout_bytes, run->process, run->birth, 0, 0};
  u64 *layout = (u64 *)((char *)module->area + module->layout_at);
  for (u64 block = 0; 8 * block < module->layout_bytes; block += BLOCK_WORDS)
#pragma clang loop unroll(full)
    for (u64 at = 0; at < BLOCK_WORDS; at++) layout[block + at] = module->layout[block + at];
  if (SYSTEM(SYS_WRITE, file, module->area, module->bytes) != (long)module->bytes) return -1;
  return SYSTEM(SYS_LSEEK, file, 0, FROM_HERE) - (long)module->bytes;
}

// The whole layout is summed, since counts under a damaged one could not be read. Comparing would take three times as long.
static int belongs_to(const struct module *module, const struct header *area) {
  if (area->bytes != module->bytes || area->layout_at != module->layout_at || area->layout_bytes != module->layout_bytes) return 0;
  const u64 *block = (const u64 *)((const char *)area + module->layout_at), *end = block + (module->layout_bytes + 7) / 8;
  u64 sum = 0;
  for (; block < end; block += BLOCK_WORDS)
#pragma clang loop unroll(full)
    for (int at = 0; at < BLOCK_WORDS; at++) sum += block[at];
  return sum == module->hash;
}

static struct header *area_at(char *view, u64 offset) { return (struct header *)(view + offset); }

// Whether each area leads to the next, and the last to the end.
static int is_whole(char *view, u64 length) {
  for (u64 at = 0, bytes; at < length; at += bytes) {
    bytes = area_at(view, at)->bytes;
    if (!bytes || bytes % SMALLEST_PAGE || bytes > length - at) return 0;
  }
  return 1;
}

// Returns where the object's area lies, or -1. Objects mostly come in the file's order, so it starts after `last`.
static long find(const struct module *module, char *view, u64 length, u64 last) {
  u64 at = last;
  do {
    at += area_at(view, at)->bytes;
    if (at >= length) at = 0;
    if (belongs_to(module, area_at(view, at))) return (long)at;
  } while (at != last);
  return -1;
}

static void map(long file, long at, const struct module *module, const struct run *run) {
  if (SYSTEM(SYS_MMAP, module->area, module->bytes, READ_WRITE, SHARED_FIXED, file, at) < 0) {
    // A failure may already have removed the memory that was there.
    SYSTEM(SYS_MMAP, module->area, module->bytes, READ_WRITE, PRIVATE_FIXED_ANONYMOUS, -1, 0);
    return;
  }
  module->area->process = run->process;
  __atomic_fetch_add(&module->area->starts, 1, __ATOMIC_RELAXED);
}

static void map_all(long file, char *view, u64 length, const struct run *run) {
  long found = 0;
  for (const struct module *module = run->modules; module; module = module->next) {
    long at = module == run->first ? 0 : find(module, view, length, (u64)found);
    if (at > 0) found = at;
    if (at < 0) at = append(file, module, run);
    if (at < 0) return;
    map(file, at, module, run);
  }
}

static int is_another_running(u64 process, const struct run *run) {
  return process != run->process && SYSTEM(SYS_PRLIMIT, process, FILE_SIZE_LIMIT) != NO_SUCH_PROCESS;
}

// A reader closes a file, then looks for programs that map it, and only then removes it. So a program that
// has it mapped and finds it open will be seen.
static int claim(struct header *first, u64 last_process, const struct run *run) {
  return __atomic_compare_exchange_n(&first->process, &last_process, run->process, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) &&
         !__atomic_load_n(&first->is_closed, __ATOMIC_SEQ_CST);
}

static enum outcome count_in(long file, const struct run *run) {
  struct header first;
  long got = SYSTEM(SYS_PREAD, file, &first, sizeof first);
  int is_new = got == 0;
  if (is_new && append(file, run->first, run) < 0) return DONE;
  if (is_new) first.process = run->process;
  else if (got != sizeof first || is_another_running(first.process, run)) return TRY_NEXT;

  u64 length = (u64)SYSTEM(SYS_LSEEK, file, 0, FROM_END);
  long address = SYSTEM(SYS_MMAP, 0, length, READ_WRITE, SHARED, file, 0);
  if (address < 0) return DONE;
  char *view = (char *)address;
  int is_ours = is_whole(view, length) && belongs_to(run->first, area_at(view, 0)) && claim(area_at(view, 0), first.process, run);
  if (is_ours) map_all(file, view, length, run);
  SYSTEM(SYS_MUNMAP, view, length);
  return is_ours ? DONE : TRY_NEXT;
}

static void spell(char *digits, int count, u64 number) {
  for (; count--; number >>= 4) digits[count] = TEXT("0123456789abcdef")[number & 15];
}

static int is_present(long folder, const char *name) {
  long file = SYSTEM(SYS_OPENAT, folder, name, OPEN_NAME);
  if (file >= 0) SYSTEM(SYS_CLOSE, file);
  return file >= 0;
}

// Takes the first of this program's files that no other process has.
static void count_in_a_file(long runs, const struct run *run) {
  enum { HASH_DIGITS = 16, NUMBER_DIGITS = 3, LETTER = HASH_DIGITS + NUMBER_DIGITS };
  char name[LETTER + 2];
  spell(name, HASH_DIGITS, run->first->hash), name[LETTER] = 'c', name[LETTER + 1] = 0;
  enum outcome outcome = TRY_NEXT;
  for (u64 number = 0; outcome == TRY_NEXT && number < 1 << 4 * NUMBER_DIGITS; number++) {
    spell(name + HASH_DIGITS, NUMBER_DIGITS, number);
    long file = SYSTEM(SYS_OPENAT, runs, name, OPEN_RUN, 0600);
    // A umask may have left the file unwritable, until a reader puts that right.
    if (file == DENIED && is_present(runs, name)) continue;
    if (file < 0) return;
    outcome = count_in(file, run);
    SYSTEM(SYS_CLOSE, file);
  }
}

// Not inlined, so that the objects that find the list empty save no registers.
__attribute__((noinline)) static void attach_all(const struct module *modules, char ***environ, auxiliary_reader *getauxval) {
  enum { EFFECTIVE_USER = 12, IS_PRIVILEGED = 23 };
  struct run run = {.modules = modules, .first = modules};
  char **environment = environ ? *environ : 0;
  if (auxiliary(IS_PRIVILEGED, getauxval, environment)) return;
  long runs = open_runs(run.modules->store, environment);
  if (runs < 0) return;

  // A draw by lot, weighted by size: programs pick the same object as often as their bytes are the same.
  u64 lowest = -1ul;
  for (const struct module *module = run.modules; module; module = module->next) {
    u64 lot = module->hash / module->bytes;
    if (lot < lowest) lowest = lot, run.first = module;
  }
  u64 status[STAT_WORDS], limits[2];
  int is_own_store = !SYSTEM(SYS_FSTAT, runs, status) &&
                     (u32)(status[STAT_OWNER] >> OWNER_SHIFT) == auxiliary(EFFECTIVE_USER, getauxval, environment);
  if (is_own_store && !SYSTEM(SYS_PRLIMIT, 0, FILE_SIZE_LIMIT, 0, limits)) {
    run.most_bytes = limits[0];
    run.process = (u64)SYSTEM(SYS_GETPID);
    run.birth = (status[STAT_SECONDS] << 30 | status[STAT_NANOSECONDS]) ^ run.process << 40;
    count_in_a_file(runs, &run);
    long stamp = SYSTEM(SYS_OPENAT, runs, TEXT("../stamp"), OPEN_TO_TOUCH);
    if (stamp >= 0) SYSTEM(SYS_CLOSE, stamp);
  }
  SYSTEM(SYS_CLOSE, runs);
}

// Every object calls this, once all have joined the list. The first empties it.
__attribute__((used)) static void attach(struct module **list, char ***environ, auxiliary_reader *getauxval) {
  const struct module *modules = *list;
  if (!modules) return;
  *list = 0;
  attach_all(modules, environ, getauxval);
}
