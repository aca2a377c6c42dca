// The words that kernels are written in, as ordinary C or C++. `T`, `U` and `V` are already defined.
#include "harness.h"

#define PARAMETERS T *p, T *in, U *q, V *r, int n, int flag, int step
#define ARGUMENTS (T *)given->p, (T *)given->in, (U *)given->q, (V *)given->r, given->n, given->flag, given->step
#define VARIABLES T *walker = p; word total = 0; int i = 0, y = 0, z = 0;
#define UNTOUCHED __attribute__((noinline, optnone, no_profile_instrument_function))

#ifdef __cplusplus
struct header {
  FIELDS(T)
  template <word Seed, bool Checked> word run(header &other, const int &bound, PARAMETERS);
  static void operator delete(void *memory) { free(memory); }
};
#define BODY(seed) template <> KIND word header::run<seed, IS_TWIN>(header &other, const int &bound, PARAMETERS)
#define CALL(seed) given->a->run<seed, IS_TWIN>(*given->b, *given->limit, ARGUMENTS)
#define BEGIN header *a = this, *b = &other; const int *limit = &bound; VARIABLES
#define FREE(h) delete (h)
#define IS_CXX 1
#else
struct header { FIELDS(T) };
#define BODY(seed) KIND word NAME(body##seed)(struct header *a, struct header *b, const int *limit, PARAMETERS)
#define CALL(seed) NAME(body##seed)(given->a, given->b, given->limit, ARGUMENTS)
#define BEGIN VARIABLES
#define FREE(h) free(h)
#define IS_CXX 0
#endif

#ifdef __cpp_exceptions
#define THROW throw 1
#define CATCHING(statement, handler) try { statement; } catch (int) { handler; }
#define RAISE [] { THROW; }
#else
#define THROW fail()
#define CATCHING(statement, handler) statement;
#define RAISE 0
#endif
// Gives each call a landing pad that uses a value of the loop, as a destructor would.
static inline void keep_in_journal(word **kept) { journal += **kept; }
#define KEEP_TOTAL __attribute__((cleanup(keep_in_journal))) word *kept = &total;

#define KERNEL(seed)                                                                        \
  BODY(seed);                                                                               \
  UNTOUCHED word NAME(kernel##seed)(const struct arguments *given) {                        \
    CATCHING(return CALL(seed), return -1)                                                  \
  }                                                                                         \
  BODY(seed)
#define TRY(seed, typing)                                                                                    \
  static const struct kernel described##seed = {                                                             \
      kernel##seed, kernel##seed##_checked, seed, sizeof(T), sizeof(U), sizeof(V), typing, IS_CXX, RAISE};   \
  try_layouts(&described##seed);

// Callees of which the compiler infers that they return, and touch only what their argument points to.
#define CALLEE __attribute__((noinline))
CALLEE void unlock(struct lock *held) { __atomic_fetch_add(&held->serving, 1, __ATOMIC_RELEASE); }
CALLEE unsigned take_ticket(struct lock *wanted) { return __atomic_fetch_add(&wanted->next, 1, __ATOMIC_RELAXED); }
CALLEE int is_served(struct lock *wanted, unsigned ticket) {
  return __atomic_load_n(&wanted->serving, __ATOMIC_ACQUIRE) == ticket;
}
// Notes whether it returns to another place than its caller would.
CALLEE word finish(struct lock *held, word result, void *destination) {
  __atomic_fetch_add(&held->lost_tail_calls, destination != __builtin_return_address(0), __ATOMIC_SEQ_CST);
  return result * 3;
}
CALLEE void bump(T *element) { ++*element; }
// Its attributes say that it may write any global, so only its body shows which.
CALLEE void tally(word value) { shared.sum += value, shared.small ^= 1; }

static inline word bits_of_float(float number) { unsigned bits; __builtin_memcpy(&bits, &number, sizeof bits); return bits ^ bits >> 8 ^ bits >> 16; }
static inline word bits_of_double(double number) { word bits; __builtin_memcpy(&bits, &number, sizeof bits); return bits ^ bits >> 32; }

// `F` is a field, `N` a field for signed arithmetic, `PART` a union or bitfields, and `E` an element.
// All four read, or read and then write. `SET` and `PUT` only write, so they may change a type.
#define F(h, field) (h)->field
#define N(h, field) (h)->field
#define PART(h, field) (h)->field
#define E(pointer, index) (pointer)[index]
#define SET(h, field, value) (h)->field = (value)
#define PUT(pointer, index, value) (pointer)[index] = (value)
#define TABLE(h, index) (h)->table[index]
#define VEILED(member) veiled.member
#define TAIL_CALL return finish(&lock, total + 1, __builtin_return_address(0));
#define LIMIT (*limit)
#define ADD(signed_value, step) ((signed_value) + (step))
#define AFTER(pointer) ((pointer) + 1)
#define DISTANCE(from, to) ((to) - (from))
#define FILL(to, value, count) __builtin_memset(to, value, (count) * sizeof(T))
#define COPY(to, from, count) __builtin_memcpy(to, from, (count) * sizeof(T))
#define MOVE(to, from, count) __builtin_memmove(to, from, (count) * sizeof(T))
#define STEP
#define NAME(name) name
#define KIND __attribute__((noinline))
#define IS_TWIN 0
