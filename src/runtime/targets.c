// Counts the targets of an indirect call.
//
// A counted function has the hash of its name just before its first instruction. A table of addresses
// would instead keep code alive that the linker must drop.
#include "values.h"

__asm__(JUMP_TO(count_target));

enum { PAGE_BYTES = 4096, LOADED = 1, READABLE = 4 };

// The ELF header and program header, as far as they are needed.
struct image {
  u64 before[4], segments_at, between[2];
  unsigned short segments;
};
struct segment {
  u32 type, flags;
  u64 offset, address, physical_address, file_bytes, bytes, alignment;
};

// The page before a target's may be a gap between segments.
static int can_read_before(u64 target, const struct image *image) {
  if (target % PAGE_BYTES >= sizeof(u64)) return 1;
  const struct segment *segment = (const void *)((const char *)image + image->segments_at);
  u64 linked_at = 0;
  for (int left = image->segments; left--; segment++) {
    if (segment->type != LOADED) continue;
    if (!segment->offset) linked_at = segment->address;
    u64 start = (u64)image + segment->address - linked_at;
    if (start + sizeof(u64) <= target && target < start + segment->bytes) return segment->flags & READABLE;
  }
  return 0;
}

// `image` is where this program or library starts, and `site` lies after its code. Code from elsewhere
// may be mapped for execution only.
PROBE void count_target(u64 target, struct site *site, const struct image *image) {
  u64 name = 0;
  if (image && (u64)image < target && target < (u64)site && can_read_before(target, image))
    __builtin_memcpy(&name, (const char *)target - sizeof name, sizeof name);
  count_value(site, name);
}
