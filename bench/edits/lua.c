// Runs a script of tables, strings, closures and garbage.
#include "harness.h"
#include "lauxlib.h"
#include "lualib.h"

static const char SCRIPT[] =
    "local text, size = ...\n"
    "local words, seen = {}, {}\n"
    "for word in text:gmatch('%a+') do words[#words + 1] = word; seen[word] = (seen[word] or 0) + 1 end\n"
    "table.sort(words, function(a, b) return seen[a] > seen[b] or (seen[a] == seen[b] and a < b) end)\n"
    "local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end\n"
    "local function count(node) return node[1] and 1 + count(node[1]) + count(node[2]) or 1 end\n"
    "local nodes = 0\n"
    "for _ = 1, size // 4000 do nodes = nodes + count(tree(10)) end\n"
    "local sieve, primes = {}, 0\n"
    "for number = 2, size do\n"
    "  if not sieve[number] then\n"
    "    primes = primes + 1\n"
    "    for multiple = number * number, size, number do sieve[multiple] = true end\n"
    "  end\n"
    "end\n"
    "return table.concat(words, ' '):upper():gsub('[AEIOU]+', '<%0>') .. nodes .. primes\n";

void workload(void) {
  Text text = {0};
  for (int lines = scaled(600); lines; lines--) append(&text, "%s.\n", random_sentence(10));
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  CHECK(luaL_loadstring(lua, SCRIPT) == LUA_OK);
  lua_pushlstring(lua, text.bytes, text.size);
  lua_pushinteger(lua, scaled(80000));
  CHECK(lua_pcall(lua, 2, 1, 0) == LUA_OK);
  size_t size;
  const char *result = lua_tolstring(lua, -1, &size);
  digest(result, size);
  lua_close(lua);
}
