#include "lauxlib.h"
#include "lualib.h"

int main(int argc, char **argv) {
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  if (argc > 1 && luaL_dofile(lua, argv[1]) == LUA_OK) return 0;
  fprintf(stderr, "%s\n", lua_tostring(lua, -1));
  return 1;
}
