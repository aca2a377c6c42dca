// Maps a run file of the store over the counters of a program or library, before its constructors.
// `docs/store.md` describes the file.
//
// It calls nothing in libc (no errno, no malloc, no interposed open) and keeps no descriptor. Nothing
// runs at exit: the counts are already in the file, and unloading a library unmaps them.
#include "machine.h"

__asm__(JUMP_TO(attach));

// One for each instrumented object.
struct module {
  struct module *next;
  u64 *area;
  u64 area_bytes, layout_at, layout_bytes;
  const char *layout;
  u64 hash;
  const char *store;
};

enum { AT_CWD = -100, NO_FOLLOW = 0x100, EXCLUSIVE_NOW = 6, NOT_SUPPORTED = -95 };
// A name is 16 digits for the program, 16 for this run, and one letter for its state.
enum { DIGITS = 16, STATE = 2 * DIGITS, NAME_BYTES = STATE + 2 };
enum { NEW = 'n', COUNTING = 'c', TWIN = 't' };

// What follows `prefix` in `text`, or null.
static const char *after(const char *text, const char *prefix) {
  while (*prefix && *prefix == *text) prefix++, text++;
  return *prefix ? 0 : text;
}

static const char *variable(char **environment, const char *name) {
  for (; environment && *environment; environment++) {
    const char *value = after(*environment, name);
    if (value) return *value ? value : 0;
  }
  return 0;
}

// The text of a field in a process's status, in `buffer`. Empty if there is none.
static const char *status_field(long processes, const char *process, const char *field, char buffer[static 4096]) {
  long folder = SYSTEM(SYS_OPENAT, processes, process, OPEN_FOLDER);
  long file = SYSTEM(SYS_OPENAT, folder, TEXT("status"), OPEN_TEXT), length = SYSTEM(SYS_READ, file, buffer, 4095);
  SYSTEM(SYS_CLOSE, file), SYSTEM(SYS_CLOSE, folder);
  buffer[length < 0 ? 0 : length] = 0;
  for (char *line = buffer, *end = buffer; *end; end++) {
    if (*end != '\n') continue;
    *end = 0;
    if (after(line, field)) return after(line, field);
    line = end + 1;
  }
  return TEXT("");
}

// Whether the process has a seccomp filter that its parent lacks. A container's is shared and
// lenient. One made for this program may kill it for any call that a loader would not make.
static int is_sandboxed(void) {
  char own[4096], other[4096], parent[DIGITS] = {0};
  const char *field = TEXT("Seccomp_filters:\t"), *self = TEXT("self");
  long processes = SYSTEM(SYS_OPENAT, AT_CWD, TEXT("/proc"), OPEN_FOLDER);
  const char *ours = status_field(processes, self, field, own), *theirs = ours;
  if (*ours > '0') {
    const char *number = status_field(processes, self, TEXT("PPid:\t"), other);
    for (int at = 0; at < DIGITS - 1 && number[at]; at++) parent[at] = number[at];
    theirs = status_field(processes, parent, field, other);
  }
  SYSTEM(SYS_CLOSE, processes);
  return !after(ours, theirs);
}

static int is_privileged(void) {
  enum { GET_DUMPABLE = 3 };
  return SYSTEM(SYS_GETEUID) != SYSTEM(SYS_GETUID) || SYSTEM(SYS_GETEGID) != SYSTEM(SYS_GETGID) ||
         SYSTEM(SYS_PRCTL, GET_DUMPABLE) != 1;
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
  if (!folder) return -1;
  long parent = SYSTEM(SYS_OPENAT, AT_CWD, folder, OPEN_FOLDER), runs = SYSTEM(SYS_OPENAT, parent, rest, OPEN_FOLDER);
  SYSTEM(SYS_CLOSE, parent);
  return runs;
}

// A write through a mapping cannot report a full disk, and one past `ulimit -f` is a signal.
static int may_record(long runs, u64 bytes) {
  enum { MIN_FREE_BLOCKS = 256, FILE_SIZE_LIMIT = 1 };
  u64 status[STAT_WORDS], disk[STATFS_WORDS], limits[2];
  return !SYSTEM(SYS_FSTAT, runs, status) && (u32)(status[STAT_OWNER] >> OWNER_SHIFT) == SYSTEM(SYS_GETEUID) &&
         !SYSTEM(SYS_FSTATFS, runs, disk) && (!disk[STATFS_BLOCKS] || disk[STATFS_FREE] >= MIN_FREE_BLOCKS) &&
         !SYSTEM(SYS_GETRLIMIT, FILE_SIZE_LIMIT, limits) && limits[0] >= bytes;
}

static void spell(char *digits, u64 number) {
  for (int at = 0; at < DIGITS; at++, number <<= 4) digits[at] = TEXT("0123456789abcdef")[number >> 60];
}

// Locks the file `old` and gives it this run's name, which no backup of the store can have. The lock
// lasts as long as the mapping. Of two processes that get this far, only one can rename it.
static int claim(long runs, long file, const char *old, const char *name, u64 bytes) {
  u64 status[STAT_WORDS];
  return !SYSTEM(SYS_FLOCK, file, EXCLUSIVE_NOW) && !SYSTEM(SYS_FSTAT, file, status) && status[STAT_SIZE] == bytes &&
         !SYSTEM(SYS_RENAMEAT, runs, old, runs, name);
}

// Takes over the file of an ended run of the same program, so that many runs leave few files.
static long reuse(long runs, const char *name, u64 bytes) {
  enum { ENTRY_LENGTH = 16, ENTRY_NAME = 19 };
  _Alignas(8) char entries[2048];
  for (long length; (length = SYSTEM(SYS_GETDENTS, runs, entries, sizeof entries)) > 0;)
    for (char *entry = entries; entry < entries + length; entry += *(unsigned short *)(entry + ENTRY_LENGTH)) {
      char *old = entry + ENTRY_NAME;
      int at = 0;
      while (at < STATE && old[at] && (at >= DIGITS || old[at] == name[at])) at++;
      if (at < STATE || old[STATE] != COUNTING) continue;
      long file = SYSTEM(SYS_OPENAT, runs, old, OPEN_OLD);
      if (claim(runs, file, old, name, bytes)) {
        old[STATE] = TWIN;
        SYSTEM(SYS_UNLINKAT, runs, old);
        return file;
      }
      SYSTEM(SYS_CLOSE, file);
    }
  return -1;
}

static long create(long runs, const char *name, u64 bytes, const struct module *modules) {
  char unfinished[NAME_BYTES];
  for (int at = 0; at < NAME_BYTES; at++) unfinished[at] = at == STATE ? NEW : name[at];
  long file = SYSTEM(SYS_OPENAT, runs, unfinished, OPEN_NEW, 0600), failed = SYSTEM(SYS_FALLOCATE, file, 0, 0, bytes);
  if (failed == NOT_SUPPORTED) failed = SYSTEM(SYS_FTRUNCATE, file, bytes);
  for (u64 at = 0; modules && !failed; at += modules->area_bytes, modules = modules->next)
    failed = SYSTEM(SYS_PWRITE, file, &modules->area_bytes, 3 * sizeof(u64), at + sizeof(u64)) != 3 * sizeof(u64) ||
             SYSTEM(SYS_PWRITE, file, modules->layout, modules->layout_bytes, at + modules->layout_at) != (long)modules->layout_bytes;
  if (!failed && claim(runs, file, unfinished, name, bytes)) return file;
  SYSTEM(SYS_UNLINKAT, runs, unfinished), SYSTEM(SYS_CLOSE, file);
  return -1;
}

static void map(long file, const struct module *modules) {
  enum { READ_WRITE = 3, SHARED_FIXED = 0x11, PRIVATE_FIXED_ANONYMOUS = 0x32 };
  for (u64 at = 0; modules; at += modules->area_bytes, modules = modules->next)
    if (SYSTEM(SYS_MMAP, modules->area, modules->area_bytes, READ_WRITE, SHARED_FIXED, file, at) >= 0)
      modules->area[0]++;
    else  // A failure may already have removed the memory that was there.
      SYSTEM(SYS_MMAP, modules->area, modules->area_bytes, READ_WRITE, PRIVATE_FIXED_ANONYMOUS, -1, 0);
}

// Every object calls this, once all have joined the list. The first empties it.
__attribute__((used)) static void attach(struct module **list, char ***environment) {
  enum { WITHOUT_WAITING = 1 };
  const struct module *modules = *list;
  *list = 0;
  if (!modules || is_sandboxed() || is_privileged()) return;
  u64 program = 0, bytes = 0, run;
  for (const struct module *each = modules; each; each = each->next)
    program = (program + each->hash) * 0x9e3779b97f4a7c15ul, bytes += each->area_bytes;
  long runs = open_runs(modules->store, environment ? *environment : 0);
  if (runs < 0) return;
  if (may_record(runs, bytes) && SYSTEM(SYS_GETRANDOM, &run, sizeof run, WITHOUT_WAITING) == sizeof run) {
    char name[NAME_BYTES], twin[NAME_BYTES];
    spell(name, program), spell(name + DIGITS, run), name[STATE] = COUNTING, name[STATE + 1] = 0;
    long file = reuse(runs, name, bytes);
    if (file < 0) file = create(runs, name, bytes, modules);
    if (file >= 0) {
      // `cp -a` replaces a file with two names, where it would truncate one with a single name.
      for (int at = 0; at < NAME_BYTES; at++) twin[at] = at == STATE ? TWIN : name[at];
      SYSTEM(SYS_LINKAT, runs, name, runs, twin);
      map(file, modules);
      SYSTEM(SYS_CLOSE, file);
      SYSTEM(SYS_UTIMENSAT, runs, TEXT("../stamp"), 0, NO_FOLLOW);
    }
  }
  SYSTEM(SYS_CLOSE, runs);
}
