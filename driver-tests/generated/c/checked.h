// The words of `plain.h` again, each testing that what it does is defined.
#undef F
#undef N
#undef PART
#undef E
#undef SET
#undef PUT
#undef TABLE
#undef VEILED
#undef LIMIT
#undef ADD
#undef AFTER
#undef DISTANCE
#undef FILL
#undef COPY
#undef MOVE
#undef FREE
#undef STEP
#undef NAME
#undef KIND
#undef IS_TWIN

// Equal for types that may alias each other.
#define TYPE(value)                                                                                  \
  _Generic(value, unsigned short: 1, int: 2, unsigned: 2, word: 3, unsigned long long: 4, float: 5,  \
           double: 6, T *: 7, T **: 8, struct header *: 9, default: 0)

#define CHECKED(checker, address, like, TYPE) (*(__typeof__(like) *)checker(address, sizeof(like), TYPE(like)))
// A field that is a byte is still a field: only an access through a pointer to bytes aliases anything.
#define FIELD_TYPE(value) _Generic(value, unsigned char: 10, default: TYPE(value))
#define FIELD(checker, h, field) \
  CHECKED(checker, check_header(h) + __builtin_offsetof(struct header, field), shared.field, FIELD_TYPE)
#define ELEMENT(checker, pointer, index) \
  (*({ __auto_type base = (pointer); &CHECKED(checker, (word)base + (word)(index) * sizeof *base, *base, TYPE); }))
#define BYTES(pointer, count) check_bytes((word)(pointer), (count) * sizeof(T))

#define F(h, field) FIELD(check_load, h, field)
#define N(h, field) check_number(F(h, field))
#define PART(h, field) F(h, field)
#define E(pointer, index) ELEMENT(check_load, pointer, index)
// The value is read under the old types, before the store changes one. `+ 0` widens a bitfield.
#define SET(h, field, value) ({ __auto_type stored = (value) + 0; FIELD(check_store, h, field) = stored; })
#define PUT(pointer, index, value) ({ __auto_type stored = (value) + 0; ELEMENT(check_store, pointer, index) = stored; })
#define TABLE(h, index) \
  (check((word)(index) < sizeof shared.table), \
   CHECKED(check_load, check_header(h) + __builtin_offsetof(struct header, table) + (index), shared.small, FIELD_TYPE))
#define VEILED(member) (check_unveiled(), veiled.member)
#define LIMIT check_number(E(limit, 0))
#define ADD(signed_value, step) \
  ({ __auto_type sum = (signed_value); check(!__builtin_add_overflow(sum, step, &sum)); sum; })
#define AFTER(pointer) ((T *)check_bytes((word)(pointer), sizeof(T)) + 1)
#define DISTANCE(from, to) \
  ({ long bytes = (word)(to) - (word)(from); check(bytes % sizeof(T) == 0); bytes / (long)sizeof(T); })
#define FILL(to, value, count) __builtin_memset(BYTES(to, count), value, (count) * sizeof(T))
#define MOVE(to, from, count) __builtin_memmove(BYTES(to, count), BYTES(from, count), (count) * sizeof(T))
#define COPY(to, from, count)                                    \
  ({ T *target = (to), *source = (from); word length = (count);  \
     MOVE(target, source, length);                               \
     check(target + length <= source || source + length <= target); })
#define FREE(h) free(check_free(h))
#define STEP check_step();
#define NAME(name) name##_checked
#define KIND UNTOUCHED
#define IS_TWIN 1
