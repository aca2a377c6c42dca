// Counts the targets of an indirect call.
//
// A counted function has the hash of its name just before its first instruction. A table of addresses
// would instead keep code alive that the linker must drop.
#include "values.h"

__asm__(JUMP_TO(count_target));

enum { PAGE_BYTES = 4096 };

// `image` is where this program or library starts, and `site` lies after its code. Code from elsewhere
// may be mapped for execution only.
__attribute__((used)) static void count_target(u64 target, struct site *site, u64 image) {
  u64 name = 0;
  if (image && image < target && target < (u64)site && target % PAGE_BYTES >= sizeof name)
    __builtin_memcpy(&name, (const char *)target - sizeof name, sizeof name);
  count_value(site, name);
}
